from pathlib import Path

import nbformat
import pytest
from jupyter_client import AsyncKernelManager
from nbclient import NotebookClient

EXAMPLES_DIRECTORY = Path(__file__).parents[2] / "examples"
ASSERTIONS_BY_NOTEBOOK = {
    "simulator": """
assert len(X) == 50 and bounds.low <= reference_probability <= bounds.high < 2 * bounds.low
assert set(sobol_indices.total.nlargest(3).index) == {"load", "modulus", "height"}
""",
    "concrete_mix": """
assert best_mix.lower >= 40 and not model.outside(best_mix.to_frame().T)[0]
assert best_mix.cement < X.cement[y >= 40].quantile(0.25)
""",
}


def test_every_notebook_has_assertions():
    assert {path.stem for path in EXAMPLES_DIRECTORY.glob("*.ipynb")} == set(ASSERTIONS_BY_NOTEBOOK)


@pytest.mark.parametrize("name", ASSERTIONS_BY_NOTEBOOK)
def test_notebook_has_no_stored_outputs_and_computes_expected_result(name, tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(EXAMPLES_DIRECTORY / f"{name}.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    notebook.cells.append(nbformat.v4.new_code_cell(ASSERTIONS_BY_NOTEBOOK[name]))
    manager = AsyncKernelManager(ip="127.0.0.1")
    client = NotebookClient(notebook, manager, timeout=600, resources={"metadata": {"path": tmp_path}})
    client.execute(cleanup_kc=True)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
