"""Detect the encoding of a byte stream and transcode it to UTF-8."""

import codecs
import math
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice

import numpy as np

from elman.errors import Message, Parameter, TableError
from elman.tables import source

_ENCODINGS = [
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp1258"),
    *("cp874", "cp932", "cp949", "gb18030", "big5hkscs"),
]
# Python registers these as text encodings, but no file is saved in them.
_NON_TEXT_CODECS = {"idna", "punycode", "unicode-escape", "raw-unicode-escape", "charmap"}

# A candidate is an alternative if its confidence is at least RATIO * best - MARGIN / sqrt(n),
# for n distinct non-ASCII cells: confidences from a few cells are noisy.
_CONFIDENCE_RATIO = 0.75
_CONFIDENCE_MARGIN = 0.05
_SINGLE_CELL_MARGIN = 0.08
# Byte F1 is ñ in cp1252 and ń in these. Spanish writes ñ only before a vowel; Polish never ń.
_N_ACUTE_ENCODINGS = ["cp1250", "cp1257"]
_N_TILDE = re.compile(rb"[A-Za-z\xc0-\xff][\xd1\xf1][aeiouAEIOU]")
_LATIN_CODECS = {"cp1250", "cp1252", "cp1254", "cp1257", "cp1258"}
_NON_LATIN_WORD = re.compile(rb"(?<![A-Za-z\x80-\xff])(?![\x80-\xff]*+[A-Za-z]{2})[\x80-\xff]")
_CELL_BOUNDARY = re.compile(rb"[,;\t]")
_UPPER_CASE_WORD = re.compile(rb"(?<![A-Z\x80-\xff])[A-Z\x80-\xff]*?[A-Z]{2}[A-Z\x80-\xff]*")
# The Latin code pages pair upper and lower case at the same byte values; cp1250 has the most pairs.
_LOWER_CASE = bytes(range(256)).decode("cp1250", "replace").lower().encode("cp1250", "replace")
_MAX_SAMPLE_CELLS = 4_000
_MAX_CELL_BYTES = 64
_MIN_UTF8_FRACTION = 0.1
_MAX_DECODINGS_SHOWN = 4


class Utf8Stream:
    """The text of `blocks` as UTF-8, without its BOM.

    Unless `encoding` is given, `codec` is detected from the first block that is not plain ASCII,
    and a codec other than UTF-8 is then described in `notes`. Iteration raises `TableError` at the
    first block that is invalid in the codec, or that an almost equally likely codec decodes
    differently.
    """

    def __init__(self, name: str, blocks: Iterator[bytes], encoding: str | None) -> None:
        self.codec = _resolve_codec(encoding or "utf-8")
        self.notes: list[str] = []
        self._name = name
        self._blocks = blocks if encoding else self._detect_codec(blocks)

    def __iter__(self) -> Iterator[bytes]:
        codec = self.codec
        decoder = codecs.getincrementaldecoder(codec)()
        line, at_start, pending = 1, True, b""
        for block in chain(filter(None, self._blocks), [b""]):
            if codec != self.codec:
                codec, decoder = self.codec, codecs.getincrementaldecoder(self.codec)()
            state = decoder.getstate()
            try:
                decoded = decoder.decode(block, final=not block)
                text = pending + (block if codec.startswith("utf-8") else decoded.encode())
            except UnicodeError as error:
                if isinstance(error, UnicodeDecodeError):
                    decoder.setstate(state)
                    decoder.errors = "ignore"
                    valid_prefix = block[: max(len(block) - len(error.object) + error.start, 0)]
                    line += count_lines(
                        pending + decoder.decode(valid_prefix).encode(errors="replace")
                    )
                raise TableError(
                    f"{self._name}, line {line}: the text is not valid {codec}. "
                    "Name the right encoding, such as ",
                    Parameter("encoding", "cp1252"),
                    ", or save the file as UTF-8.",
                ) from error
            if at_start:
                text, at_start = text.removeprefix(codecs.BOM_UTF8), False
            # A block never ends between the two bytes of a Windows line break.
            text, pending = (text[:-1], b"\r") if block and text.endswith(b"\r") else (text, b"")
            line += count_lines(text)
            yield text

    def _detect_codec(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        for index, block in enumerate(blocks):
            if block.isascii() and (index or b"\0" not in block):
                yield block
                continue
            # Only the start of a file can be UTF-16 or have a BOM.
            sample = b" " + block.replace(b"\0", b" ") if index else block
            self.codec, *alternatives = _detect_encodings(self._name, sample)
            if not self.codec.startswith("utf-8"):
                advice = Message("If letters look wrong, pass ", Parameter("encoding"), ".")
                self.notes.insert(0, Message(f"Read {self._name} as {self.codec}. ", advice))
            blocks = chain([block], blocks)
            if alternatives:
                blocks = _reject_ambiguous_blocks(self._name, blocks, self.codec, alternatives)
            yield from blocks
            return


def count_lines(text: bytes) -> int:
    """Return the number of line breaks (LF, CR or CRLF)."""
    data = np.frombuffer(text, np.uint8)  # several times as fast as bytes.count
    feeds = data == ord("\n")
    if b"\r" not in text:
        return int(np.count_nonzero(feeds))
    returns = data == ord("\r")
    return int(np.count_nonzero(feeds | returns) - np.count_nonzero(returns[:-1] & feeds[1:]))


def _detect_encodings(name: str, block: bytes) -> list[str]:
    """Return the likeliest encoding of the file that starts with `block`, then its alternatives."""
    has_null_bytes = b"\0" in block  # UTF-16, UTF-32 or binary
    if block.startswith(codecs.BOM_UTF8):
        return ["utf-8-sig"]
    if has_null_bytes or block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        sample, cell_count = block, len(block)
    elif _is_utf8(block):
        return ["utf-8"]
    else:
        context = list(islice(filter(None, _find_sample_cells(block)), _MAX_SAMPLE_CELLS))
        cells = [cell for cell in context if not cell.isascii()]
        # One or two CJK characters are often valid UTF-8 by chance.
        utf8_count = sum(len(cell) > 4 and _is_utf8(cell) for cell in cells)
        if utf8_count >= _MIN_UTF8_FRACTION * len(cells):
            return ["utf-8"]  # mixed encodings: decoding reports the first invalid line
        sample, cell_count = _build_sample(context), len(set(cells))

    import chardet

    is_spanish = 2 * len(_N_TILDE.findall(sample)) > sample.count(0xF1) + sample.count(0xD1)
    results = chardet.detect_all(
        sample,
        ignore_threshold=True,
        include_encodings=_ENCODINGS,
        exclude_encodings=_N_ACUTE_ENCODINGS if is_spanish else None,
    )
    best = results[0]
    if best["encoding"] is None:
        raise TableError(
            f"{name} is not text, a workbook or Parquet. Save it as CSV or .xlsx; "
            "if it is text, pass its ",
            Parameter("encoding"),
            ".",
        )
    text = sample.decode(best["encoding"], "replace")
    margin = _CONFIDENCE_MARGIN / math.sqrt(cell_count) if cell_count > 1 else _SINGLE_CELL_MARGIN
    best_codec = _resolve_codec(best["encoding"])
    # Another script is no alternative where each non-ASCII byte is inside a Latin word.
    is_latin = best_codec in _LATIN_CODECS and not _NON_LATIN_WORD.search(sample)
    encodings = []
    for result in results:
        codec = _resolve_codec(result["encoding"] or best_codec)
        if is_latin and codec not in _LATIN_CODECS:
            continue
        is_likely = result["confidence"] >= _CONFIDENCE_RATIO * best["confidence"] - margin
        # The sample cannot rule out an encoding that decodes it to the same text.
        if is_likely or sample.decode(codec, "replace") == text:
            encodings.append(codec)
    return encodings


def _build_sample(cells: Sequence[bytes]) -> bytes:
    """Join `cells` to resemble prose, on which chardet is trained: no upper-case Latin words."""
    # A space after Chinese characters would be scored as Korean.
    sample = b"".join(cell + (b" " if cell.lower() != cell.upper() else b"\n") for cell in cells)
    return _UPPER_CASE_WORD.sub(
        lambda word: word[0][:1] + word[0][1:].translate(_LOWER_CASE), sample
    )


def _is_utf8(data: bytes) -> bool:
    """Return whether `data` is valid UTF-8; a whole block may end inside a character."""
    try:
        codecs.getincrementaldecoder("utf-8")().decode(data, final=len(data) < source.BLOCK_BYTES)
    except UnicodeDecodeError:
        return False
    return True


def _find_sample_cells(block: bytes) -> Iterator[bytes]:
    """Yield each cell with a non-ASCII byte, and the cells above and below it.

    Other columns, such as English titles, would decide the language that chardet scores. For the
    same reason, a long cell contributes only its non-ASCII words.
    """
    lines = block.splitlines()
    seen = set()
    for row, line in enumerate(lines):
        if line.isascii():
            continue
        columns = [
            index for index, cell in enumerate(_CELL_BOUNDARY.split(line)) if not cell.isascii()
        ]
        for neighbor in range(max(row - 1, 0), min(row + 2, len(lines))):
            cells = _CELL_BOUNDARY.split(lines[neighbor])
            for column in columns:
                if column >= len(cells) or (neighbor, column) in seen:
                    continue
                seen.add((neighbor, column))
                if len(cell := cells[column].strip(b' "')) <= _MAX_CELL_BYTES:
                    yield cell
                else:
                    yield from (word for word in cell.split() if not word.isascii())


def _resolve_codec(encoding: str) -> str:
    """Return Python's name for `encoding`; raise unless it is a character encoding."""
    try:
        "a".encode(encoding)  # unlike a lookup, this rejects codecs such as base64
        codec = codecs.lookup(encoding).name
    except (LookupError, ValueError):
        codec = None
    if codec is None or codec in _NON_TEXT_CODECS:
        raise TableError(
            f"There is no text encoding {encoding[:60]!r}. Give ",
            Parameter("encoding"),
            " a name such as utf-8, utf-16 or cp1252.",
        )
    return "utf-8" if codec == "ascii" else codec


def _reject_ambiguous_blocks(
    name: str, blocks: Iterator[bytes], codec: str, alternatives: Sequence[str]
) -> Iterator[bytes]:
    """Yield `blocks` until one of `alternatives` decodes a block differently from `codec`."""
    for block in blocks:
        codecs_by_text: dict[str, str] = {}
        for candidate in (codec, *alternatives):
            text = block.decode(candidate, "replace")
            if text not in codecs_by_text or candidate == "cp1252":  # the most common of equals
                codecs_by_text[text] = candidate
        if len(codecs_by_text) > 1:
            raise _build_ambiguity_error(name, block, list(codecs_by_text.values()))
        yield block


def _build_ambiguity_error(name: str, block: bytes, candidates: Sequence[str]) -> TableError:
    """Show, in each codec, the fewest cells of `block` that tell the codecs apart."""
    candidates = candidates[:_MAX_DECODINGS_SHOWN]
    decodings: list[tuple[str, ...]] = [() for _ in candidates]
    for cell in _find_sample_cells(block):
        extended = [
            (*decoding, cell.decode(codec, "replace").strip()[:_MAX_CELL_BYTES])
            for decoding, codec in zip(decodings, candidates, strict=True)
        ]
        if len(set(extended)) > len(set(decodings)):
            decodings = extended
        if len(set(decodings)) == len(candidates):
            break
    parts: list[str | Parameter] = []
    for decoding, codec in zip(decodings, candidates, strict=True):
        parts += [f"{', '.join(map(repr, decoding))} with ", Parameter("encoding", codec), "; "]
    return TableError(
        f"{name}: the encoding is ambiguous. The text reads ",
        *parts[:-1],
        ". Pass the right encoding, or save the file as UTF-8.",
    )
