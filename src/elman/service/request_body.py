"""Receive a request's body into memory, and refuse it as soon as it is known to be too large."""

import asyncio
import io
import json
import time
from typing import BinaryIO

import numpy as np
from starlette.requests import Request

from elman.limits import MAX_IDLE_SECONDS, MAX_JOB_SECONDS, MAX_REQUEST_BYTES, MAX_REQUEST_TEXTS
from elman.service.http_errors import TEXT_LIMIT_MESSAGE, HttpError, LimitError
from elman.tables.source import Source

_LIMIT = f"{MAX_REQUEST_BYTES // 1_000_000} MB, the limit for a request."
_ARRAY_COUNT = 2  # in a valid body: `texts` and `given`
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'",[]'))


class RequestBody:
    """A request body, received incrementally so that unread bytes apply backpressure."""

    def __init__(self, request: Request) -> None:
        if int(request.headers.get("content-length", 0)) > MAX_REQUEST_BYTES:
            raise LimitError(f"The body is over {_LIMIT}")
        if request.headers.get("content-type", "").lower().startswith("multipart/"):
            raise HttpError(
                "Send the file itself as the body, as curl --data-binary does.", status_code=415
            )
        self.file = io.BytesIO()
        self._chunks = request.stream()

    async def receive(self, size: float) -> bool:
        """Read to the end, and return True; or until more than `size` bytes are held."""
        deadline = time.monotonic() + MAX_JOB_SECONDS
        while self.file.tell() <= size:
            try:
                async with asyncio.timeout(min(MAX_IDLE_SECONDS, deadline - time.monotonic())):
                    chunk = await anext(self._chunks, None)
            except TimeoutError:
                raise HttpError(
                    "The body came too slowly. Send it again.", status_code=408
                ) from None
            if chunk is None:
                return True
            if self.file.tell() + len(chunk) > MAX_REQUEST_BYTES:
                raise LimitError(f"The body is over {_LIMIT}")
            self.file.write(chunk)
        return False


def check_content(file: BinaryIO, name: str, *, count_texts: bool) -> None:
    """Raise if the decompressed body is over a limit. Only one block is in memory at a time.

    A workbook counts as its file size; the table reader limits its unpacked size.
    """
    file.seek(0)
    size, counter = 0, TextCounter()
    for block in Source(name, file).iterate_blocks():
        if not size and not json.detect_encoding(block).startswith("utf-8"):
            count_texts = False  # bytes of UTF-16 can look like commas; the parser counts instead
        size += len(block)
        if size > MAX_REQUEST_BYTES:
            raise LimitError(f"{name} unpacks to over {_LIMIT}")
        if count_texts and counter.add(block) > MAX_REQUEST_TEXTS:
            raise LimitError(TEXT_LIMIT_MESSAGE)


class TextCounter:
    """Counts the items of a JSON document's longest array without parsing it.

    Parsing 100 MB of short texts, only to refuse them, takes 3.7 s and 2 GB of memory.
    """

    def __init__(self) -> None:
        self._backslash = b""  # an escape sequence that the next block completes
        self._quote_count = self._depth = 0
        self._comma_count = 0  # in the array that is open
        self._total_comma_count = 0

    def add(self, block: bytes) -> int:
        """Take the next block, and return a lower bound of the count, which is at least 1."""
        block = (self._backslash + block).replace(b"\\\\", b"").replace(b'\\"', b"")
        self._backslash = b"\\" if block.endswith(b"\\") else b""
        delimiters = np.frombuffer(block.translate(None, _NOT_STRUCTURE), np.uint8)
        is_quote = delimiters == ord('"')
        delimiters = delimiters[(self._quote_count + is_quote.cumsum()) % 2 == 0]  # outside strings
        depth_changes = (delimiters == ord("[")).astype(np.int8) - (delimiters == ord("]"))
        is_in_array = self._depth + depth_changes.cumsum() > 0
        array_indices = np.cumsum(~is_in_array)  # increments between top-level arrays
        comma_indices = array_indices[is_in_array & (delimiters == ord(","))]
        comma_counts = np.bincount(comma_indices, minlength=int((~is_in_array).sum()) + 1)
        comma_counts[0] += self._comma_count
        self._comma_count = int(comma_counts[-1])
        self._quote_count += int(is_quote.sum())
        self._depth += int(depth_changes.sum())
        self._total_comma_count += len(comma_indices)
        return max(int(comma_counts.max()), self._total_comma_count // _ARRAY_COUNT) + 1
