"""Fetching sources, from repositories and wheels created by the tests."""

import os
import shutil
import subprocess
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

from recipes.world import downloads
from recipes.world.downloads import SourceError, compute_checksum, fetch_source
from recipes.world.tables import SOURCES, Source

FILES = {"data/a.txt": b"Novak\nHorvat\n", "data/b.txt": "Jović\r\n".encode()}
SOURCE = Source(
    "tiny", "github", "owner/tiny", "1.0", r"data/.*\.txt", compute_checksum(FILES), "", "", ""
)


@pytest.fixture
def mirror(tmp_path: Path) -> Path:
    directory = tmp_path / "mirror" / SOURCE.location
    (directory / "data").mkdir(parents=True)
    for path, content in {**FILES, "unused.txt": b"", ".gitattributes": b"a.txt eol=crlf"}.items():
        (directory / path).write_bytes(content)
    return tmp_path / "mirror"


def test_a_changed_file_is_rejected(tmp_path: Path, mirror: Path) -> None:
    assert fetch_source(SOURCE, tmp_path, mirror) == FILES
    (mirror / SOURCE.location / "data/a.txt").write_text("Novak\n")
    with pytest.raises(SourceError, match=f"tiny: .* expects {SOURCE.sha256}"):
        fetch_source(SOURCE, tmp_path, mirror)


def test_the_checksum_covers_paths_and_boundaries() -> None:
    variants = [{"a": b"x", "b": b""}, {"a": b"", "b": b"x"}, {"a": b"x", "c": b""}, {"a": b"xb"}]
    assert len(set(map(compute_checksum, variants))) == len(variants)


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_a_repository_is_fetched_at_its_pin(
    tmp_path: Path, mirror: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    def run_git(*arguments: str) -> str:
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
        command = ["git", *identity, *arguments]
        return subprocess.check_output(command, cwd=mirror / SOURCE.location, text=True).strip()

    run_git("init")
    run_git("config", "uploadpack.allowFilter", "true")
    run_git("add", ".")
    run_git("commit", "-m", "Pinned")
    source = replace(SOURCE, pin=run_git("rev-parse", "HEAD"))
    run_git("rm", "data/a.txt")
    run_git("commit", "-m", "Later")
    monkeypatch.setattr(downloads, "GITHUB", mirror.as_uri())
    monkeypatch.chdir(tmp_path)
    cache = Path("cache")

    with pytest.raises(SourceError, match="could not download owner/tiny"):
        fetch_source(replace(source, pin="1" * 40), cache)
    assert not list(cache.iterdir())
    assert fetch_source(source, cache) == FILES
    assert not list(cache.rglob("unused.txt"))
    mirror.rename(tmp_path / "removed")
    assert fetch_source(source, cache) == FILES


def test_a_wheel_is_read_as_data(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    pytest.importorskip("pip")
    metadata = {
        "tiny-1.0.dist-info/METADATA": b"Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n",
        "tiny-1.0.dist-info/WHEEL": b"Wheel-Version: 1.0\n",
    }
    with zipfile.ZipFile(tmp_path / "tiny-1.0-py3-none-any.whl", "w") as wheel:
        for path, content in (FILES | metadata).items():
            wheel.writestr(path, content)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", tmp_path.as_uri())
    assert fetch_source(replace(SOURCE, kind="pypi", location="tiny"), tmp_path / "cache") == FILES


@pytest.mark.skipif("ELMAN_DATA" not in os.environ, reason="ELMAN_DATA is not set")
def test_the_mirror_matches_the_pinned_checksums(tmp_path: Path) -> None:
    mirror = Path(os.environ["ELMAN_DATA"], "world/upstream")
    for source in SOURCES.values():
        if source.kind == "github":
            assert (mirror / source.location).is_dir()
            assert fetch_source(source, tmp_path, mirror)
