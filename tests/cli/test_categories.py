import io
import json

import numpy as np
import pandas as pd
from click.testing import CliRunner

from surrogates.cli import main


def test_category_option_applies_to_numeric_labels_in_fit_and_predict(tmp_path):
    training_path, new_path, model_path = (
        str(tmp_path / name) for name in ("tests.csv", "new.csv", "my.surrogate")
    )
    x = np.linspace(0, 1, 30)
    y = x + np.tile([0, 5, 2], 10)
    pd.DataFrame({"x": x, "grade": ["304", "316", "316L"] * 10, "y": y}).to_csv(training_path, index=False)
    fit_command = ["fit", training_path, "-t", "y", "-m", "pce", "--folds", "3", "-o", model_path, "--json"]
    assert "--category" in CliRunner().invoke(main, fit_command).stderr

    (scores,) = json.loads(CliRunner().invoke(main, [*fit_command, "--category", "grade"]).stdout)["ranking"]
    assert scores["mape"] is None  # the first y is 0
    for grades, expected in ([304, 316], [0.5, 5.5]), ([304, 316, "316L"], [0.5, 5.5, 2.5]):
        pd.DataFrame({"x": 0.5, "grade": grades}).to_csv(new_path, index=False)
        output = CliRunner().invoke(main, ["predict", model_path, new_path]).stdout
        np.testing.assert_allclose(pd.read_csv(io.StringIO(output))["y_predicted"], expected)
