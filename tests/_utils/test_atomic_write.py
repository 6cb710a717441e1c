import errno
import os
import stat

import pytest

from surrogates._utils.atomic_write import write_atomically

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses POSIX modes and symbolic links")


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o400])
def test_replaced_file_keeps_its_mode_and_is_private_while_written(mode, tmp_path):
    path = tmp_path / "model.surrogate"
    path.touch()
    path.chmod(mode)
    with write_atomically(path) as temporary_path:
        temporary_path.write_text("new")
        assert get_mode(temporary_path) == 0o600
    assert (path.read_text(), get_mode(path)) == ("new", mode)


def test_new_file_has_the_mode_of_a_plainly_created_file(tmp_path):
    (tmp_path / "plain").touch()
    with write_atomically(tmp_path / "new") as temporary_path:
        temporary_path.write_text("new")
    assert get_mode(tmp_path / "new") == get_mode(tmp_path / "plain")


@pytest.mark.parametrize("target_exists", [True, False])
def test_symbolic_link_is_kept_and_its_target_is_replaced(target_exists, tmp_path):
    link, target = tmp_path / "latest.csv", tmp_path / "runs" / "run_7"
    target.parent.mkdir()
    if target_exists:
        target.write_text("old")
    link.symlink_to("runs/run_7")
    with write_atomically(link) as temporary_path:
        temporary_path.write_text("new")
    assert link.is_symlink() and target.read_text() == "new"


def test_write_error_names_the_target_and_leaves_it_unchanged(tmp_path):
    path = tmp_path / "results.csv"
    path.write_text("old")
    with pytest.raises(OSError, match=r"No space left on device: '.*results\.csv'"), write_atomically(path):
        raise OSError(errno.ENOSPC, "write failed")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
