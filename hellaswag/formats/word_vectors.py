"""A user's word vectors: word2vec, binary or text, or GloVe. Any may be gzipped."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from hellaswag.errors import FormatError, located
from hellaswag.formats.files import open_binary

LONGEST_LINE, MOST_DIMENSIONS = 2**20, 10_000


def read_vectors(path: Path, words: Collection[str]) -> dict[str, np.ndarray]:
    """Those of `words` that the file has, as written or else in lower case."""
    wanted = {form.encode() for word in words for form in (word, word.lower())}
    found: dict[str, np.ndarray] = {}
    with located(path.name):
        with open_binary(path) as stream:
            for word, vector in _entries(stream, wanted):
                if not np.isfinite(vector).all():
                    raise FormatError(f"The vector of '{word.decode()}' is not finite.")
                found.setdefault(word.decode(), vector)
        if not found:
            raise FormatError("It has a vector for none of the dataset's words.")
    forms = ((word, word if word in found else word.lower()) for word in words)
    return {word: found[form] for word, form in forms if form in found}


def _entries(stream: Any, wanted: set[bytes]) -> Iterator[tuple[bytes, np.ndarray]]:
    first = stream.readline(LONGEST_LINE)
    start = 3 * first.startswith(b"\xef\xbb\xbf")
    header = re.fullmatch(rb"(\d{1,9}) (\d{1,9})\s*", first[start:])
    size = int(header[2]) if header else len(first.split()) - 1
    if not 1 < size <= MOST_DIMENSIONS:
        raise FormatError("Line 1 is neither a word with its vector, nor word2vec's two counts.")
    second = stream.readline(LONGEST_LINE)
    stream.seek(len(first) if header else start)
    if header and not re.fullmatch(rb"\S+(\s+[-+.\deE]+){2,}\s*", second):
        return _binary(stream, int(header[1]), size, wanted)
    return _text(stream, 1 + bool(header), size, wanted)


def _text(
    stream: Any, first_line: int, size: int, wanted: set[bytes]
) -> Iterator[tuple[bytes, np.ndarray]]:
    for number, line in enumerate(iter(lambda: stream.readline(LONGEST_LINE), b""), first_line):
        if next(iter(line.split(None, 1)), b"") not in wanted:
            continue
        word, *values = line.rsplit(None, size)  # a few of GloVe's words hold spaces
        try:
            vector = np.array(values, np.float32).reshape(size)
        except ValueError:
            raise FormatError(f"Line {number} is not a word and {size} numbers.") from None
        if word in wanted:
            yield word, vector


def _binary(
    stream: Any, count: int, size: int, wanted: set[bytes]
) -> Iterator[tuple[bytes, np.ndarray]]:
    buffer, at = b"", 0
    for number in range(count):
        if len(buffer) - at < 4 * size + 4096:
            buffer, at = buffer[at:] + stream.read(LONGEST_LINE), 0
        space = buffer.find(b" ", at)
        end = space + 1 + 4 * size
        if space < 0 or end > len(buffer):
            raise FormatError(f"It is cut short or damaged at word {number + 1:,} of {count:,}.")
        if (word := buffer[at:space].lstrip(b"\n")) in wanted:
            yield word, np.frombuffer(buffer[space + 1 : end], "<f4").copy()
        at = end
