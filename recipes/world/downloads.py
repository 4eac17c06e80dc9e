"""Fetch the pinned sources and check them. What is fetched is read as data and never run."""

import hashlib
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Mapping
from pathlib import Path

from recipes.world.tables import Source

GITHUB = "https://github.com"

Files = Mapping[str, bytes]
"""A source's files by their path inside its wheel or repository, in sorted order."""


class SourceError(Exception):
    """A source could not be fetched, or is not what sources.csv pins."""


def fetch_source(source: Source, cache: Path, mirror: Path | None = None) -> Files:
    """Return the files that `source.paths` selects, checked against `source.sha256`.

    A repository is read from `mirror`/owner/repository where that exists. Anything else is
    downloaded into `cache` once. Raises SourceError if the download or the check fails.
    """
    if source.kind == "github" and mirror and (mirror / source.location).is_dir():
        directory = mirror / source.location
    else:
        directory = cache / f"{source.id}-{source.pin}"
        if not directory.is_dir():
            _download_source(source, directory)
    paths = (
        path.relative_to(directory).as_posix() for path in directory.rglob("*") if path.is_file()
    )
    files = {
        path: (directory / path).read_bytes()
        for path in sorted(paths)
        if re.fullmatch(source.paths, path)
    }
    if (actual := compute_checksum(files)) != source.sha256:
        raise SourceError(
            f"{source.id}: the {len(files)} files in {directory} have SHA-256 {actual}, but "
            f"sources.csv expects {source.sha256} for {source.location} at {source.pin}. Remove "
            "that directory to download them again; if you changed the pin, update the table."
        )
    return files


def compute_checksum(files: Files) -> str:
    """Return the SHA-256 over each file's path, size and bytes, in the order of the paths."""
    digest = hashlib.sha256()
    for path, content in sorted(files.items()):
        digest.update(f"{path}\0{len(content)}\0".encode())
        digest.update(content)
    return digest.hexdigest()


def split_lines(content: bytes) -> list[str]:
    """Return the lines of a UTF-8 file that are not empty."""
    return re.findall(r"[^\r\n]+", content.decode("utf-8-sig"))


def _download_source(source: Source, directory: Path) -> None:
    directory.parent.mkdir(parents=True, exist_ok=True)
    download = {"pypi": _download_wheel, "github": _download_commit}[source.kind]
    # Renamed only when complete, so an interrupted download leaves no partial cache entry.
    with tempfile.TemporaryDirectory(dir=directory.parent) as temporary_directory:
        target = Path(temporary_directory, "files").absolute()
        target.mkdir()
        download(source, target)
        shutil.move(target, directory)


def _download_wheel(source: Source, target: Path) -> None:
    # Wheels only: pip would run a source distribution's build script.
    pip = [sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:"]
    _run_command(source, *pip, "--dest", str(target.parent), f"{source.location}=={source.pin}")
    with zipfile.ZipFile(next(target.parent.glob("*.whl"))) as wheel:
        wheel.extractall(target, filter(re.compile(source.paths).fullmatch, wheel.namelist()))


def _download_commit(source: Source, target: Path) -> None:
    """Check out only the files used: they can be a small part of their repository."""
    git_directory = target.parent / "git"
    git = ["git", f"--git-dir={git_directory}", f"--work-tree={target}"]
    _run_command(source, *git, "init")
    _run_command(source, *git, "remote", "add", "origin", f"{GITHUB}/{source.location}")
    _run_command(source, *git, "fetch", "--depth=1", "--filter=blob:none", "origin", source.pin)
    paths = _run_command(source, *git, "ls-tree", "-rz", "--name-only", source.pin).split("\0")
    used = "".join(f"/{path}\n" for path in paths if re.fullmatch(source.paths, path))
    (git_directory / "info").mkdir(exist_ok=True)
    (git_directory / "info/sparse-checkout").write_text(used, encoding="utf-8")
    # Converted line ends would change the checksum.
    (git_directory / "info/attributes").write_text("* -text -filter -ident\n")
    _run_command(source, *git, "-c", "core.sparseCheckout=true", "checkout", source.pin)


def _run_command(source: Source, *command: str) -> str:
    failure = f"{source.id}: could not download {source.location} at {source.pin}"
    try:
        result = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    except FileNotFoundError as error:
        raise SourceError(f"{failure}. Install {command[0]}.") from error
    if result.returncode:
        raise SourceError(f"{failure}:\n{result.stderr.strip()}")
    return result.stdout
