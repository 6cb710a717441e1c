import base64
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

import surrogates as sg
from surrogates.report import write_report
from surrogates.report.coverage import estimate_coverage

MODELS = {"<b>PCE": sg.PCE(degree=2)}


class ParsedPage(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def render_report(output_directory, X, y, **options):
    path = output_directory / "report.html"
    write_report(sg.compare(X, y, MODELS, cv=3), path, **options)
    return ParsedPage(path)


@pytest.mark.filterwarnings("error")
def test_report_escapes_user_text_and_is_self_contained(tmp_path, rng):
    names = ["<script>alert(1)</script>", '" onerror="x', r"$\bad{$ {{ 7*7 }} 強度"]
    X = pd.DataFrame({names[0]: rng.random(60), names[1]: ["<b>a", "$$"] * 30})
    y = pd.Series(3 * X[names[0]] + rng.normal(0, 0.01, 60), name=names[2])
    page = render_report(tmp_path, X, y, source="</title><b>", notes=["<b>note"])
    assert not page.tags & {"script", "b", "link", "a"}
    assert all(text in page.text for text in [*names, "<b>note", "<b>a", "almost exactly"])
    assert not [name for name, _ in page.attributes if name.startswith("on") or name == "href"]
    encoded_images = [
        value.removeprefix("data:image/png;base64,") for name, value in page.attributes if name == "src"
    ]
    assert [base64.b64decode(image)[1:4] for image in encoded_images] == [b"PNG"] * 4


def test_report_assesses_each_output_separately(tmp_path, rng):
    X = rng.random((60, 1))
    text = render_report(tmp_path, X, np.column_stack([rng.random(60), np.ones(60)])).text
    assert "no better than the average" in text and "nothing to learn" in text
    assert "nan" not in text.split()


def test_estimate_coverage_detects_undercoverage_in_one_tercile(rng):
    X = rng.random((900, 1))
    model = sg.PCE(degree=1).fit(X, 100 * X[:, 0] + rng.normal(0, 1, 900))
    coverage = estimate_coverage(model)[-1]
    assert coverage.overall == pytest.approx(0.95, abs=0.01)
    assert coverage.half_width == pytest.approx(1.96, rel=0.15)
    intervals = model.output_.interval_model
    calibration = intervals.calibration
    inflated_scores = calibration.scores * (1 + 9 * (calibration.predictions > 70))
    model.output_.interval_model = replace(
        intervals, calibration=replace(calibration, scores=inflated_scores)
    )
    low_coverage, _, high_coverage = estimate_coverage(model)[-1].by_tercile
    assert low_coverage == 1 and high_coverage < 0.88


@pytest.mark.filterwarnings("ignore:R.2 score is not well-defined")
def test_report_gives_no_rating_when_r2_is_undefined(tmp_path, rng):
    comparison = sg.compare(rng.random((40, 2)), rng.normal(size=40), MODELS, cv=[(range(39), [39])])
    write_report(comparison, tmp_path / "report.html")
    text = ParsedPage(tmp_path / "report.html").text
    assert "Too few rows were held out" in text and "almost exactly" not in text


@pytest.mark.parametrize(("slope", "expected"), [(0, "no better than their mean"), (10, "%\xa0±\xa0")])
def test_report_gives_importances_with_errors_or_the_reason_for_none(tmp_path, rng, slope, expected):
    X = rng.random((40, 3))
    y = slope * X[:, 0] + rng.normal(size=40)
    write_report(sg.compare(X, y, {"PCE": sg.PCE("ols", degree=2)}, cv=3), tmp_path / "report.html")
    assert expected in ParsedPage(tmp_path / "report.html").text
