"""Atomic replacement of an output file."""

import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .interrupts import preserve_interrupts


def check_output_path(path: Path) -> None:
    """Raise an `OSError` if `path` cannot be written, so that a caller can fail before a long computation."""
    directory = path.resolve().parent  # that of a symbolic link's target
    if path.is_dir():
        raise IsADirectoryError(f"Cannot write {path}: it is a directory. Give the name of a file.")
    if path.exists() and not path.is_file():
        raise OSError(f"Cannot write {path}: it is a device or a pipe. Give the name of a file.")
    if not directory.is_dir():
        raise FileNotFoundError(f"Cannot write {path.name}: the directory {directory} does not exist.")
    if not os.access(directory, os.W_OK):
        raise PermissionError(f"Cannot write {path.name}: the directory {directory} is read-only.")


@contextmanager
def write_atomically(target: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path that replaces `target` on success. An exception leaves `target` unchanged.

    An existing file keeps its permissions, and a symbolic link keeps pointing to the file that is replaced.
    """
    path = Path(target).expanduser()
    check_output_path(path)
    resolved_path = path.resolve()
    status = resolved_path.stat() if resolved_path.exists() else None
    # Unlike one from `tempfile`, this file follows the umask and inherits the directory's ACL.
    temporary_path = resolved_path.with_name(f".writing-{secrets.token_hex(8)}{path.suffix}")
    try:
        with preserve_interrupts():
            temporary_path.touch(0o666 if status is None else 0o600, exist_ok=False)
            yield temporary_path
        if status is not None:
            _copy_permissions(status, temporary_path)
        temporary_path.replace(resolved_path)
    except OSError as error:  # It names no file, or the temporary one.
        raise OSError(
            error.errno, os.strerror(error.errno) if error.errno else str(error), str(path)
        ) from error
    finally:
        temporary_path.unlink(missing_ok=True)


def _copy_permissions(status: os.stat_result, path: Path) -> None:
    if hasattr(os, "chown"):
        # Only root may change the owner, whereas any member may change the group.
        for owner in (-1, status.st_uid):
            with suppress(PermissionError):
                os.chown(path, owner, status.st_gid)
    path.chmod(stat.S_IMODE(status.st_mode))
