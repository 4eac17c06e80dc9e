"""Read a path, a pipe or an upload in blocks, decompressing it if necessary."""

import importlib
import io
import os
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import PurePath
from typing import BinaryIO, cast

import pyarrow as pa

from elman.errors import ElmanError, TableError
from elman.limits import MAX_UNPACKED_BYTES
from elman.tables.formats import get_extension

BLOCK_BYTES = 1_048_576
ZIP_SIGNATURE = b"PK\x03\x04"

_COMPRESSION_SIGNATURES = {
    "gzip": rb"\x1f\x8b",
    "bz2": rb"BZh[1-9](1AY&SY|\x17rE8P)",
    "xz": rb"\xfd7zXZ\x00",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
}
_COMPRESSION_SUFFIX = re.compile(r"\.(gz|bz2|xz|zstd?|zip)$", re.IGNORECASE)
_DOCUMENT_MEMBERS = {"[Content_Types].xml", "xl/workbook.xml", "content.xml"}


class Source:
    """An open binary file, which need not be seekable.

    `head` is its first decompressed block, and `extension` that of the decompressed file. A zip
    archive stands for its one member, unless it is an office document.
    """

    def __init__(self, name: str, file: BinaryIO) -> None:
        self.name = name
        self.extension = get_extension(_COMPRESSION_SUFFIX.sub("", name))
        self._file = self._stream = file
        self._size = None
        self._compression: str | None = None
        with suppress(OSError):
            if file.seekable() and file.tell() == 0:
                self._size = file.seek(0, os.SEEK_END)
                file.seek(0)
        self._detect_compression()

    @property
    def can_rewind(self) -> bool:
        return bool(self._size)

    def rewind(self) -> None:
        """Make `iterate_blocks` start again. Requires `can_rewind`."""
        self._file.seek(0)
        self._stream = self._file
        self._detect_compression()

    def iterate_blocks(self) -> Iterator[bytes]:
        """Yield the decompressed content from its start."""
        block = self.head
        while block:
            yield block
            block = self._read_block()

    def open_stream(self) -> BinaryIO:
        """Return the decompressed content as a file that is read sequentially."""
        return cast(BinaryIO, _PrefixedStream(self.head, self._stream))

    def open_seekable(self) -> BinaryIO:
        """Return the content as a seekable file: in memory unless it is an uncompressed file."""
        if self._size and self._stream is self._file:
            self._file.seek(0)
            return self._file
        return io.BytesIO(read_all(self.name, self.iterate_blocks()))

    def get_progress(self) -> float | None:
        """Return the fraction read, or None if the size is unknown."""
        if not self._size:
            return None
        return 1.0 if self._file.closed else min(self._file.tell() / self._size, 1.0)

    def _detect_compression(self) -> None:
        self.head = self._read_block()
        if self.head.startswith(ZIP_SIGNATURE):
            self._open_zip_member()
            return
        for compression, signature in _COMPRESSION_SIGNATURES.items():
            if re.match(signature, self.head):
                self._compression = compression
                compressed = _PrefixedStream(self.head, self._file)
                if compression == "zstd":
                    self._stream = pa.CompressedInputStream(compressed, "zstd")
                else:
                    module = importlib.import_module("lzma" if compression == "xz" else compression)
                    self._stream = module.open(compressed)
                self.head = self._read_block()
                return

    def _open_zip_member(self) -> None:
        self._file = self._stream = self.open_seekable()
        self._size = self._file.seek(0, os.SEEK_END)
        self._compression = "zip"
        with self._translate_errors():
            archive = zipfile.ZipFile(self._file)
            if _DOCUMENT_MEMBERS.intersection(archive.namelist()):
                self._file.seek(len(self.head))
                return
            members = [
                each
                for each in archive.infolist()
                if not each.is_dir() and not PurePath(each.filename).name.startswith(".")
            ]
            if len(members) != 1:
                shown = ", ".join(repr(each.filename[:60]) for each in members[:5])
                raise TableError(
                    f"{self.name} is a zip archive of {len(members):,} files ({shown}), not of one "
                    "table. Unpack it, and name the files to read."
                )
            if members[0].flag_bits & 1:
                raise TableError(f"{self.name} has a password. Unpack it first.")
            self.extension = get_extension(members[0].filename)
            self._stream = cast(BinaryIO, archive.open(members[0]))
        self.head = self._read_block()

    def _read_block(self) -> bytes:
        with self._translate_errors():
            return self._stream.read(BLOCK_BYTES)

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (ElmanError, MemoryError):
            raise
        except Exception as error:  # each decompressor has its own error types
            if self._compression is not None:
                raise TableError(
                    f"{self.name} is a damaged or incomplete {self._compression} file ({error}). "
                    "Get a fresh copy."
                ) from error
            if isinstance(error, OSError):
                raise make_read_error(self.name, error) from error
            raise


def read_all(name: str, blocks: Iterable[bytes]) -> bytes:
    """Join blocks, up to the limit for formats that cannot be streamed."""
    parts, size = [], 0
    for block in blocks:
        size += len(block)
        check_unpacked_size(name, size)
        parts.append(block)
    return b"".join(parts)


def check_unpacked_size(name: str, size: int) -> None:
    """Raise `TableError` if `size` exceeds `MAX_UNPACKED_BYTES`."""
    if size > MAX_UNPACKED_BYTES:
        raise TableError(
            f"{name} unpacks to over {MAX_UNPACKED_BYTES // 1_000_000} MB, the limit for input "
            "that is read whole. Save it as a CSV or Parquet file, which may be of any size."
        )


def make_read_error(name: str, error: OSError) -> TableError:
    """Return the `TableError` for an `OSError` from reading `name`."""
    return TableError(f"Cannot read {name}: {error.strerror or error}. Check the path.")


class _PrefixedStream(io.BufferedIOBase):
    """A stream that returns `head`, then the remainder of `rest`, which it never closes."""

    def __init__(self, head: bytes, rest: BinaryIO) -> None:
        self._head = io.BytesIO(head)
        self._rest = rest

    def readable(self) -> bool:
        return True

    def read(self, size: int | None = -1) -> bytes:
        size = -1 if size is None else size
        prefix = self._head.read(size)
        return prefix + self._rest.read(max(size - len(prefix), -1))
