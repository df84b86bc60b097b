"""From bytes on disk to lines of text: compression, encodings and size limits."""

import codecs
import gzip
import io
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from hellaswag.errors import FormatError
from hellaswag.progress import Progress, silent

MAX_UNPACKED_BYTES = 8 * 2**30
MAX_LINE_CHARACTERS = 2**24
TOO_LARGE = "The file unpacks to over {} GB."
JSON_ARRAY = re.compile(r"\[\s*(\{|\]|$)")
_BLOCK, _PIECE = 2**20, 2**16
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_OTHER_FORMATS = {b"PK\x03\x04": "a zip or Excel file", b"PAR1": "a Parquet file", b"%PDF": "a PDF"}
_OTHER_FORMATS[b"\xd0\xcf\x11\xe0"] = "an old Excel or Word file"
# Windows-1252 read as itself gives letters inside words, typographic marks and a few signs.
_WESTERN_SIGNS = frozenset(
    "\u2018\u2019\u201c\u201d\u2013\u2014\u2026\u20ac\u2022\u00a0£°©®«»½¼¾\u00d7·¡¿"
)


@contextmanager
def open_binary(path: Path) -> Iterator[IO[bytes] | gzip.GzipFile]:
    try:
        with path.open("rb") as raw:
            packed = raw.read(2) == b"\x1f\x8b"
            raw.seek(0)
            yield gzip.GzipFile(fileobj=raw) if packed else raw
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise FormatError(f"The gzip data is damaged or cut short ({error}).") from error
    except OSError as error:
        raise FormatError(f"The file cannot be opened: {error.strerror}.") from error


def detect_encoding(path: Path) -> str:
    """A marked Unicode encoding, UTF-8, or Windows-1252 where the text plainly reads as that."""
    with open_binary(path) as stream:
        block = stream.read(_BLOCK)
        for magic, name in _OTHER_FORMATS.items():
            if block.startswith(magic):
                raise FormatError(f"This is {name}. Save it as CSV or JSONL.")
        for mark, encoding in _MARKS:
            if block.startswith(mark):
                return encoding
        for encoding, high_bytes in (("utf-16-le", block[1:64:2]), ("utf-16-be", block[0:64:2])):
            if high_bytes.count(0) > 0.8 * len(high_bytes) and any(block[:64]):
                return encoding
        decoder = codecs.getincrementaldecoder("utf-8")()
        line, size, has_unicode = 1, 0, False
        while block:
            size += len(block)
            if size > MAX_UNPACKED_BYTES:
                raise FormatError(TOO_LARGE.format(MAX_UNPACKED_BYTES >> 30))
            following = stream.read(_BLOCK)
            try:
                has_unicode |= not decoder.decode(block, final=not following).isascii()
            except UnicodeDecodeError as error:
                before = error.object[: error.start]
                if not has_unicode and before.isascii() and _is_western(block):
                    return "cp1252"
                line += before.count(b"\n")
                raise FormatError(
                    f"Line {line} is not UTF-8 text. Save the file as UTF-8, or name its "
                    "encoding with --encoding."
                ) from None
            line += block.count(b"\n")
            block = following
    return "utf-8"


def _is_western(block: bytes) -> bool:
    """Other alphabets, read as Windows-1252, give runs of accented letters or stray signs."""
    text, run = block.decode("cp1252", "replace"), 0
    for character in text:
        plain = character.isascii() or character in _WESTERN_SIGNS
        run = 0 if plain else run + 1
        if run > 2 or not (plain or character.isalpha()):
            return False
    return True


def read_lines(path: Path, encoding: str, progress: Progress = silent) -> Iterator[str]:
    """Lines with their ends as written, which the CSV reader needs.

    A JSON array may be one endless line, which then comes in pieces.
    """
    with open_binary(path) as stream:
        try:
            text = io.TextIOWrapper(stream, encoding, newline="")
        except (LookupError, ValueError):
            raise FormatError(f"'{encoding}' is not a known text encoding.") from None
        number, size, size_on_disk = 0, 0, path.stat().st_size
        try:
            in_pieces = JSON_ARRAY.match(text.read(_PIECE).lstrip("\ufeff").lstrip())
            text.seek(0)
            while line := text.readline(_PIECE if in_pieces else MAX_LINE_CHARACTERS):
                number, size = number + 1, size + len(line)
                if len(line) == MAX_LINE_CHARACTERS:
                    raise FormatError(f"Line {number} is over {MAX_LINE_CHARACTERS:,} characters.")
                if "\0" in line:
                    raise FormatError(f"Line {number} holds binary data, not text.")
                if size > MAX_UNPACKED_BYTES:
                    raise FormatError(TOO_LARGE.format(MAX_UNPACKED_BYTES >> 30))
                if in_pieces or number % 256 == 0:
                    progress(os.lseek(stream.fileno(), 0, os.SEEK_CUR) / size_on_disk)
                yield line.lstrip("\ufeff")
        except UnicodeError:
            raise FormatError(
                f"The text after line {number} is not valid {encoding}. Save the file as UTF-8, "
                "or name its encoding with --encoding."
            ) from None
