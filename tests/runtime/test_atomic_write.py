import errno
import os
import stat
import subprocess
import sys

import pytest

from elman.errors import ElmanError
from elman.runtime.atomic_write import atomic_write


def write(path, content=b"new", *, error=None):
    with atomic_write(path) as file:
        file.write(content)
        if error:
            raise error


def test_the_result_appears_only_at_the_end(tmp_path):
    path = tmp_path / "out.csv"
    with atomic_write(path) as file:
        file.write(b"new")
        (temporary,) = tmp_path.iterdir()
        assert temporary.name.startswith(".")
        assert temporary.suffix == ".partial"
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"new"


@pytest.mark.parametrize(
    ("error", "raised", "message"),
    [
        (KeyboardInterrupt("stop"), KeyboardInterrupt, "stop"),
        (OSError(errno.ENOSPC, "No space left"), ElmanError, r"out\.csv: No space left. Free"),
    ],
)
def test_a_failure_leaves_the_old_file_whole(tmp_path, error, raised, message):
    path = tmp_path / "out.csv"
    path.write_bytes(b"old")
    with pytest.raises(raised, match=message):
        write(path, error=error)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"old"


def test_permissions_are_the_umasks_or_the_old_files(tmp_path):
    path, plain = tmp_path / "out", tmp_path / "plain"
    plain.touch()
    write(path)
    assert path.stat().st_mode == plain.stat().st_mode
    path.chmod(0o640)
    write(path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o640


@pytest.mark.parametrize("existing_mode", [None, 0o666])
@pytest.mark.parametrize(("source_mode", "expected"), [(0o600, 0), (0o400, 0), (0o640, 0o040)])
def test_sources_cap_the_mode_from_creation(tmp_path, existing_mode, source_mode, expected):
    source, path = tmp_path / "source", tmp_path / "out"
    source.touch()
    source.chmod(source_mode)
    if existing_mode:
        path.touch()
        path.chmod(existing_mode)
    with atomic_write(path, sources=[None, "world", os.devnull, source]) as file:
        assert stat.S_IMODE(os.fstat(file.fileno()).st_mode) == 0o600 | expected
    assert stat.S_IMODE(path.stat().st_mode) == 0o600 | expected


def test_group_permission_is_not_granted_to_another_group(tmp_path):
    fields = list(tmp_path.stat())
    fields[stat.ST_MODE], fields[stat.ST_GID] = stat.S_IFREG | 0o640, os.getegid() + 1
    with atomic_write(tmp_path / "out", sources=[os.stat_result(fields)]):
        pass
    assert stat.S_IMODE((tmp_path / "out").stat().st_mode) == 0o600


def test_a_link_is_followed(tmp_path):
    link = tmp_path / "link"
    link.symlink_to("real")
    write(link)
    assert link.is_symlink()
    assert (tmp_path / "real").read_bytes() == b"new"


def test_a_pipe_is_written_directly(tmp_path):
    path = tmp_path / "pipe"
    os.mkfifo(path)
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write(path)
        assert reader.read() == b"new"
    assert path.is_fifo()


def test_redirected_standard_output_is_not_replaced(tmp_path):
    path = tmp_path / "log"
    path.write_bytes(b"old ")
    code = (
        "from elman.runtime.atomic_write import atomic_write\n"
        "with atomic_write('/dev/stdout') as file: file.write(b'new')"
    )
    with path.open("ab") as log:
        subprocess.run([sys.executable, "-c", code], stdout=log, check=True)
    assert path.read_bytes() == b"old new"


def test_bad_paths_are_named(tmp_path):
    with pytest.raises(ElmanError, match=r"missing/out.*Create its directory"):
        write(tmp_path / "missing" / "out")
    with pytest.raises(ElmanError, match="Is a directory"):
        write(tmp_path)
