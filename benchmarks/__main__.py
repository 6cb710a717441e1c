"""Run the benchmarks and write their pages: python -m benchmarks [names] [--quick] [--data FOLDER]"""

import argparse
import json
import os
import platform
from importlib import import_module
from pathlib import Path

import matplotlib.pyplot as plt
from threadpoolctl import threadpool_info

from .harness import Result

NAMES = [
    "kriging",
    "polynomials",
    "defaults",
    "intervals",
    "large",
    "analysis",
    "microstructure",
    "interfaces",
]
READ_TABLES = ["defaults", "intervals", "large"]
DOCS = Path(__file__).parents[1] / "docs" / "benchmarks"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="name", help=f"any of {', '.join(NAMES)} (default: all)")
    parser.add_argument("--quick", action="store_true", help="small sizes; prints, and leaves the docs alone")
    parser.add_argument("--data", type=Path, help="a folder with the real tables that the docs list")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(NAMES):
        parser.error(f"no benchmark is named {unknown.pop()}")
    for name in arguments.names or NAMES:
        module = import_module(f".{name}", __package__)
        results = module.run(arguments.quick, arguments.data)
        text = page(name, module.__doc__.splitlines()[0].rstrip("."), results, arguments.data is not None)
        print(text, flush=True)
        if not arguments.quick:
            (DOCS / f"{name}.md").write_text(text, encoding="utf-8")
            update_plot(name, {label: ratio for one in results for label, ratio in one.speedups.items()})


def page(name: str, title: str, results: list[Result], with_data: bool) -> str:
    command = f"python -m benchmarks {name}" + " --data FOLDER" * (with_data and name in READ_TABLES)
    kernels = " and ".join(sorted({one.get("architecture", one["internal_api"]) for one in own_blas()}))
    machine = (
        f"{os.cpu_count()} {platform.machine()} cores, with Python {platform.python_version()} and BLAS's "
        f"{kernels} kernels"
    )
    parts = [f"# {title}", f"Written by `{command}` on {machine}."]
    for result in results:
        # As objects, whole numbers stay whole beside floats.
        table = (
            result.table.map(three_digits).astype(object).to_markdown(index=False, floatfmt=",g", intfmt=",")
        )
        parts += [f"## {result.title}", result.method, table, result.finding]
    return "\n\n".join(filter(None, parts)) + "\n"


def three_digits(cell: object) -> object:
    """Rounded here, since the format ".3g" would write 2,160 as 2.16e+03."""
    return float(f"{cell:.3g}") if isinstance(cell, float) else cell


def own_blas() -> list[dict]:
    """NumPy's and SciPy's, and not those that peers bring."""
    found = [one for one in threadpool_info() if one["user_api"] == "blas"]
    return [one for one in found if "scipy" in one["prefix"]] or found


def update_plot(name: str, speedups: dict[str, float]) -> None:
    """The ratios of all benchmarks are kept beside the plot, so that one of them can be run alone."""
    store = DOCS / "speedups.json"
    known = json.loads(store.read_text()) if store.exists() else {}
    known[name] = {label: float(f"{ratio:.3g}") for label, ratio in speedups.items()}
    store.write_text(json.dumps(known, indent=1) + "\n")
    ratios = {label: ratio for one in NAMES for label, ratio in known.get(one, {}).items()}
    if not ratios:
        return
    figure, ax = plt.subplots(figsize=(8, 1 + 0.35 * len(ratios)), layout="constrained")
    bars = ax.barh(list(ratios), [ratio - 1 for ratio in ratios.values()], left=1)
    ax.bar_label(bars, [f"{ratio:g}×" for ratio in ratios.values()], padding=3)
    ax.set(xscale="log", xlabel="The fastest peer's time over ours")
    ax.margins(x=0.12)
    ax.invert_yaxis()
    figure.savefig(DOCS / "speedups.png", dpi=110)
    plt.close(figure)


if __name__ == "__main__":
    main()
