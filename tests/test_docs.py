"""Each page's Python blocks run from top to bottom, as a reader would paste them."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
PYTHON_BLOCK_PATTERN = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
    if PYTHON_BLOCK_PATTERN.search(page.read_text(encoding="utf-8"))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_python_blocks_of_page_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    namespace = {"__name__": "page"}
    for block in PYTHON_BLOCK_PATTERN.findall(page.read_text(encoding="utf-8")):
        exec(compile(block, page.name, "exec"), namespace)
    plt.close("all")
