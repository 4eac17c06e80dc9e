"""Write a file so that it is replaced completely or not at all."""

import errno
import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO, TypeAlias

from elman.errors import ElmanError

InputFile: TypeAlias = str | os.PathLike[str] | os.stat_result | None

# These name a descriptor that is already open, even when it leads to an ordinary file.
_DESCRIPTOR = re.compile(r"/dev/std(out|err)|/(dev|proc/\w+)/fd/\d+")


@contextmanager
def atomic_write(
    path: str | os.PathLike[str], *, sources: Iterable[InputFile] = ()
) -> Iterator[BinaryIO]:
    """Yield a binary file whose content replaces `path` when the block ends without an error.

    A symbolic link is followed, and an existing file keeps its permissions. Devices and pipes
    are written directly. An `OSError` becomes an `ElmanError` that names the path, except for
    `BrokenPipeError`: a consumer that closes the pipe early is not a user error.

    :param sources: the files that the content derives from, as paths ("-" is standard input) or
        `os.stat` results. From its creation, the output grants group and others no permission
        that one of them lacks. None and anything but a regular file are ignored.
    """
    target = Path(path)
    try:
        if _DESCRIPTOR.fullmatch(str(target)) or (target.exists() and not target.is_file()):
            with target.open("ab") as file:
                yield file
        else:
            with _replace_on_success(Path(os.path.realpath(target)), sources) as file:
                yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        raise make_write_error(str(path), error) from error


def make_write_error(name: str, error: OSError) -> ElmanError:
    """Return an error that gives the cause of a failed write to `name`, and a remedy."""
    remedies: dict[int | None, str] = {
        errno.ENOENT: "Create its directory first, or choose another path.",
        errno.ENOSPC: "Free some space, or choose another disk.",
        errno.EACCES: "Close any program that has it open, or choose another path.",
    }
    remedy = remedies.get(error.errno, "Choose another path.")
    return ElmanError(f"Cannot write {name}: {error.strerror or error}. {remedy}")


def _compute_mode_mask(directory: Path, sources: Iterable[InputFile]) -> int:
    """Return the mode bits that `sources` allow for a new file in `directory`."""
    mask = 0o7777
    for source in sources:
        status = _stat_source(source)
        if status is None or not stat.S_ISREG(status.st_mode):
            continue
        mask &= status.st_mode | stat.S_IRWXU
        if status.st_gid != _get_new_file_gid(directory):
            # The members of the output's group are "others" to the source.
            mask &= ~stat.S_IRWXG | (status.st_mode & stat.S_IRWXO) << 3
    return mask


def _stat_source(source: InputFile) -> os.stat_result | None:
    if source is None or isinstance(source, os.stat_result):
        return source
    try:
        return os.fstat(sys.stdin.fileno()) if source == "-" else Path(source).stat()
    except OSError:  # such as the name of a bundled model
        return None


def _get_new_file_gid(directory: Path) -> int:
    status = directory.stat()
    if sys.platform == "linux" and not status.st_mode & stat.S_ISGID:
        return os.getegid()
    return status.st_gid


@contextmanager
def _replace_on_success(target: Path, sources: Iterable[InputFile]) -> Iterator[BinaryIO]:
    mode = None
    with suppress(FileNotFoundError):
        mode = stat.S_IMODE(target.stat().st_mode)
    # A rename would get past a read-only file, which its owner meant to protect.
    if mode is not None and not os.access(target, os.W_OK):
        raise PermissionError(errno.EPERM, "the file is read-only")
    # Set at creation: a descriptor opened before a later chmod would keep its access.
    new_mode = (0o666 if mode is None else mode) & _compute_mode_mask(target.parent, sources)
    temporary = target.with_name(f".{target.name[:40]}.{os.urandom(6).hex()}.partial")
    try:
        with open(temporary, "xb", opener=partial(os.open, mode=new_mode)) as file:
            if mode is not None:  # restore the bits that the umask cleared
                with suppress(OSError):  # some file systems have no permissions
                    temporary.chmod(new_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    except BaseException:
        with suppress(OSError):
            temporary.unlink()
        raise
