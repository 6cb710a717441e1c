from importlib.resources import files

import pytest

from surrogates.datasets import load_concrete

INGREDIENTS = ["cement", "slag", "fly_ash", "water", "superplasticizer", "coarse_aggregate", "fine_aggregate"]


def test_default_selects_425_mixes_of_age_28():
    X, y = load_concrete()
    assert list(X) == INGREDIENTS
    assert (len(X), y.name) == (425, "strength")
    assert list(X.index) == list(y.index) == list(range(425))
    assert y.std() == pytest.approx(14.7, abs=0.05)
    assert [*X.iloc[0], y[0]] == pytest.approx([540, 0, 0, 162, 2.5, 1040, 676, 79.99], abs=0.005)


def test_age_none_selects_all_rows_and_adds_age_column():
    X, y = load_concrete(age=None)
    assert list(X) == [*INGREDIENTS, "age"]
    assert len(y) == 1030
    assert X.notna().all(axis=None)
    assert y[X["age"] == 7].tolist() == load_concrete(7)[1].tolist()


@pytest.mark.parametrize("age", [29, "28", True])
def test_invalid_age_error_lists_tested_ages(age):
    with pytest.raises(ValueError, match=r"No mix was tested.*\[1, 3, 7, 14, 28"):
        load_concrete(age)


def test_copyright_notice_is_bundled_with_dataset():
    assert "I-Cheng Yeh" in (files("surrogates.datasets") / "concrete.NOTICE").read_text("utf-8")
