"""NumPy masks from Arrow arrays."""

import pyarrow as pa
import pyarrow.compute as pc

from .._utils.arrays import Bools


def convert_to_mask(flags: pa.Array) -> Bools:
    """Convert the Boolean array `flags` to NumPy, with False for null."""
    return flags.fill_null(False).to_numpy(zero_copy_only=False)


def match_pattern(cells: pa.Array, pattern: str) -> Bools:
    """Return whether each of `cells` contains a match of the regular expression `pattern`."""
    return convert_to_mask(pc.match_substring_regex(cells, pattern))
