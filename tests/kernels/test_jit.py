"""A kernel returns its result whatever the state of Numba's cache."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import elman

KERNEL_SOURCE = """
from elman.kernels.jit import kernel

@kernel
def add_constant(value):
    return value + {constant}
"""
PROGRAM = """
from sample import add_constant
print(add_constant(1), sum(add_constant.stats.cache_hits.values()))
"""
FILE_SIZE_LIMIT = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({0}, {0}))"


def run_program(directory, *, setup="", **variables):
    """Return the kernel's result and its cache hit count."""
    cache = str(directory / "cache")
    process = subprocess.run(
        [sys.executable, "-c", setup + PROGRAM],
        cwd=directory,
        env={**os.environ, "NUMBA_CACHE_DIR": cache, "XDG_CACHE_HOME": cache, **variables},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    return tuple(map(int, process.stdout.split()))


@pytest.fixture
def directory(tmp_path):
    (tmp_path / "sample.py").write_text(KERNEL_SOURCE.format(constant=41))
    assert run_program(tmp_path) == (42, 0)
    return tmp_path


def test_a_corrupt_cache_file_is_replaced(directory):
    for pattern, corrupt in [
        ("*.nbi", lambda data: b""),
        ("*.nbc", lambda data: data[:100]),
        ("*.nbc", lambda data: data[:900] + b"\xff" * 200 + data[1100:]),  # still a valid pickle
    ]:
        (path,) = directory.rglob(pattern)
        path.write_bytes(corrupt(path.read_bytes()))
        assert run_program(directory) == (42, 0)
    assert run_program(directory) == (42, 1)


@pytest.mark.skipif(sys.platform == "win32", reason="needs RLIMIT_FSIZE")
def test_a_failed_cache_write_gives_no_error_and_no_stale_result(directory):
    (directory / "sample.py").write_text(KERNEL_SOURCE.format(constant=100))
    (index,) = directory.rglob("*.nbi")
    for limit in (0, index.stat().st_size + 100):  # the second admits the index but not the data
        setup = FILE_SIZE_LIMIT.format(limit)
        assert run_program(directory, setup=setup, PYTHONDONTWRITEBYTECODE="1") == (101, 0)
    assert run_program(directory) == (101, 0)


def test_kernels_import_from_a_zip(tmp_path):
    package, archive_path = Path(elman.__file__).parent, tmp_path / "modules.zip"
    with zipfile.ZipFile(archive_path, "w") as archive:
        for path in package.rglob("*.py"):
            archive.write(path, path.relative_to(package.parent))
        archive.writestr("sample.py", KERNEL_SOURCE.format(constant=41))
    setup = "import elman; assert '.zip' in elman.__file__"
    assert run_program(tmp_path, setup=setup, PYTHONPATH=str(archive_path)) == (42, 0)
