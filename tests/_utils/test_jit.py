import os
import shutil
import subprocess
import sys
from pathlib import Path

import surrogates

CALLER = """
from .._utils.jit import jit_strict
from .callee import get_factor

@jit_strict
def scale_value(x):
    return x * get_factor()
"""
CALLEE = """
from .._utils.jit import jit_strict

@jit_strict
def get_factor():
    return {}
"""
PROGRAM = (
    "from package.loops.caller import scale_value; print(scale_value(7), len(scale_value.stats.cache_hits))"
)


def test_the_cache_is_used_until_a_callee_in_another_file_changes(tmp_path):
    loops = tmp_path / "package" / "loops"
    loops.mkdir(parents=True)
    shutil.copytree(Path(surrogates.__file__).with_name("_utils"), loops.with_name("_utils"))
    (loops / "caller.py").write_text(CALLER)

    def run_with_factor(factor):
        (loops / "callee.py").write_text(CALLEE.format(factor))
        return subprocess.check_output([sys.executable, "-B", "-c", PROGRAM], cwd=tmp_path, text=True).split()

    assert [run_with_factor(2), run_with_factor(2), run_with_factor(3)] == [
        ["14", "0"],
        ["14", "1"],
        ["21", "0"],
    ]


def test_model_compiles_in_memory_without_a_writable_cache(tmp_path):
    (tmp_path / "file").touch()
    environment = os.environ | {
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
        "NUMBA_CACHE_DIR": str(tmp_path / "file" / "cache"),
    }
    program = (
        "import surrogates as sg, numpy as np; sg.Kriging;"
        "print(sg.kernels.Exponential().correlation(np.ones(1))[0].round(6))"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", program], env=environment, text=True) == "0.367879\n"
    )
