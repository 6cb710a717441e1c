"""Copy the tables and figures that the pages in docs/studies include from the studies' latest results.

python examples/concrete.py && python examples/composite.py && python examples/refresh_docs.py
"""

import re
import shutil
from pathlib import Path

PAGE_DIRECTORY = Path(__file__).parents[1] / "docs" / "studies"

if __name__ == "__main__":
    for page in PAGE_DIRECTORY.glob("*.md"):
        included_files = re.findall(rf"{page.stem}-(\w+)\.(inc|png)", page.read_text(encoding="utf-8"))
        for name, suffix in included_files:
            source_path = Path("results", page.stem, f"{name}.{suffix.replace('inc', 'md')}")
            shutil.copyfile(source_path, PAGE_DIRECTORY / f"{page.stem}-{name}.{suffix}")
