"""The container of a model file: a JSON description, the arrays that it references, and their checksums."""

import hashlib
import io
import json
import math
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy

from .migrations import check_version, get_current_version, migrate_description

# A longer range is stored as an array, so that a few bytes cannot request unbounded memory.
MAX_RANGE_LENGTH = 1000

_FORMAT_NAME = "surrogates model"
_DESCRIPTION_MEMBER = "model.json"
_CHECKSUM_MEMBER = "model.sha256"
_MAX_COMPRESSION_RATIO = 20  # Files are written uncompressed, but one that was repacked still loads.
_MAX_AXIS_LENGTH = 10**8


def pack_array(array: np.ndarray) -> tuple[str, bytes]:
    """Return an array's member name and content. The name is a checksum, so equal arrays are stored once."""
    buffer = io.BytesIO()
    npy.write_array(buffer, array, version=(1, 0), allow_pickle=False)
    return compute_member_name(buffer.getvalue()), buffer.getvalue()


def compute_member_name(content: bytes) -> str:
    return f"arrays/{_compute_checksum(content)[:32]}.npy"


def write_archive(path: Path, objects: list, arrays: Mapping[str, bytes]) -> None:
    lines = ",\n".join(json.dumps(entry, allow_nan=False) for entry in objects)
    header = f'"format": "{_FORMAT_NAME}", "version": {get_current_version()}'
    description = f'{{{header}, "objects": [\n{lines}\n]}}\n'.encode()
    members = {
        _DESCRIPTION_MEMBER: description,
        _CHECKSUM_MEMBER: _compute_checksum(description).encode(),
        **arrays,
    }
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            # A default ZipInfo has a fixed timestamp, so the same model gives the same bytes.
            archive.writestr(zipfile.ZipInfo(name), content)


def read_archive(file: BinaryIO) -> tuple[list, dict[str, np.ndarray]]:
    """Return the objects and the arrays by member name, migrated to the current format version."""
    members = _read_members(file)
    if _DESCRIPTION_MEMBER not in members:
        raise ValueError(f"it has no {_DESCRIPTION_MEMBER}")
    description: Any = json.loads(members[_DESCRIPTION_MEMBER])
    if not isinstance(description, dict) or description.get("format") != _FORMAT_NAME:
        raise ValueError(f"its {_DESCRIPTION_MEMBER} is in another program's format")
    version = check_version(description.get("version"))
    if members.get(_CHECKSUM_MEMBER) != _compute_checksum(members[_DESCRIPTION_MEMBER]).encode():
        raise ValueError(f"{_DESCRIPTION_MEMBER} does not match its checksum")
    names = [name for name in members if name.endswith(".npy")]
    objects, arrays = description["objects"], {name: _unpack_array(name, members.pop(name)) for name in names}
    migrate_description(version, objects, arrays)
    return objects, arrays


def _read_members(file: BinaryIO) -> dict[str, bytes]:
    file_size = file.seek(0, io.SEEK_END)
    try:
        with zipfile.ZipFile(file) as archive:
            entries = archive.infolist()
            if sum(entry.file_size for entry in entries) > _MAX_COMPRESSION_RATIO * file_size + 1_000_000:
                raise ValueError(f"it would decompress to over {_MAX_COMPRESSION_RATIO} times its size")
            members = {}
            for entry in entries:
                # zipfile decompresses the other methods all at once, whatever size the entry declares.
                if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise ValueError("it uses an unsupported compression method")
                with archive.open(entry) as member:
                    members[entry.filename] = member.read(entry.file_size)
            return members
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError) as error:
        raise ValueError(str(error) or "it is truncated") from error


def _unpack_array(name: str, content: bytes) -> np.ndarray:
    if name != compute_member_name(content):
        raise ValueError("an array does not match its checksum")
    buffer = io.BytesIO(content)
    npy.read_magic(buffer)
    # NumPy's own reader would allocate whatever size the header declares before it checks the data.
    shape, is_fortran_order, dtype = npy.read_array_header_1_0(buffer)
    if dtype.kind not in "biuf":
        raise ValueError("an array has a non-numeric dtype")
    byte_count = math.prod(shape) * dtype.itemsize
    if byte_count != len(content) - buffer.tell() or not all(
        0 <= length <= _MAX_AXIS_LENGTH for length in shape
    ):
        raise ValueError("an array does not have the size that it declares")
    array = np.frombuffer(content, dtype, offset=buffer.tell()).reshape(
        shape, order="F" if is_fortran_order else "C"
    )
    return array.astype(dtype.newbyteorder("="))


def _compute_checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
