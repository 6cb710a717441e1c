import subprocess
import sys

PROGRAM = """
import sys
import surrogates.cli
from surrogates.cli.parallelism import configure_parallelism
from threadpoolctl import threadpool_info

print(sorted({"numba", "pandas", "scipy", "sklearn"} & set(sys.modules)))
with configure_parallelism(1, None):
    import scipy.linalg
    print({library["num_threads"] for library in threadpool_info()})
"""


def test_job_count_limits_blas_threads_despite_lazy_imports():
    lines = subprocess.check_output([sys.executable, "-c", PROGRAM], text=True).splitlines()
    assert lines == ["[]", "{1}"]
