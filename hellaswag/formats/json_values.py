"""JSON a value at a time, each with the number of its first line."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from hellaswag.errors import FormatError

MAX_NESTING = 64
MAX_VALUE_CHARACTERS = 2**28
_READ_AHEAD = 2**16
_TOO_DEEP = f"JSON that is nested over {MAX_NESTING} deep, or holds too long a number"
_NEXT = re.compile(r"[^\s,]")


def of_lines(lines: Iterable[str]) -> Iterator[tuple[int, object]]:
    """A bad line gives a FormatError in place of its value, so that it can be skipped."""
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            yield number, _shallow(json.loads(line), line)
        except json.JSONDecodeError as error:
            yield number, FormatError(_problem(error, error.colno))
        except (ValueError, RecursionError):
            yield number, FormatError(_TOO_DEEP)


def of_document(pieces: Iterator[str]) -> Iterator[tuple[int, object]]:
    """An array's members, or objects that are spread over several lines each."""
    window = _Window(pieces)
    if in_array := window.peek() == "[":
        window.move_to(window.at + 1)
    while character := window.peek():
        if in_array and character == "]":
            window.move_to(window.at + 1)
            if window.peek():
                raise FormatError(f"Line {window.line}: there is more after the JSON array's end.")
            return
        yield window.line, window.value()
    if in_array:
        raise FormatError("The JSON array is never closed. The file may be cut short.")


class _Window:
    """The part of a document that has been read, and not yet decoded."""

    def __init__(self, pieces: Iterator[str]) -> None:
        self._pieces, self._decoder, self._text = pieces, json.JSONDecoder(), ""
        self.at, self.line, self._column = 0, 1, 1

    def move_to(self, position: int) -> None:
        passed = self._text[self.at : position]
        self.at, self.line = position, self.line + passed.count("\n")
        _, line_end, rest = passed.rpartition("\n")
        self._column = len(rest) + (1 if line_end else self._column)

    def _grow(self) -> bool:
        """To twice its size, so that a long value is not decoded again and again."""
        parts, added = [self._text[self.at :]], 0
        if len(parts[0]) > MAX_VALUE_CHARACTERS:
            raise FormatError(
                f"Line {self.line}: one JSON value is over {MAX_VALUE_CHARACTERS:,} characters. "
                "Save the rows as JSONL, or as one array."
            )
        while (
            added <= len(parts[0]) + _READ_AHEAD and (piece := next(self._pieces, None)) is not None
        ):
            parts.append(piece)
            added += len(piece)
        self._text, self.at = "".join(parts), 0
        return bool(added)

    def peek(self) -> str:
        """The first character after spaces and commas. Empty at the end."""
        while not (found := _NEXT.search(self._text, self.at)):
            self.move_to(len(self._text))
            if not self._grow():
                return ""
        self.move_to(found.start())
        return found[0]

    def value(self) -> object:
        while True:
            try:
                value, end = self._decoder.raw_decode(self._text, self.at)
                _shallow(value, self._text[self.at : end])
            except json.JSONDecodeError as error:
                cut_short = "Unterminated" in error.msg or error.pos > len(self._text) - 16
                offset = error.pos - self.at
                if not (cut_short and self._grow()):
                    self.move_to(self.at + offset)
                    problem = _problem(error, self._column)
                    raise FormatError(f"Line {self.line}: {problem}.") from None
            except (ValueError, RecursionError):
                raise FormatError(f"Line {self.line}: {_TOO_DEEP}.") from None
            else:
                self.move_to(end)
                return value


def _shallow(value: object, text: str) -> object:
    if text.count("[") + text.count("{") <= MAX_NESTING:
        return value
    level: list[Any] = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_NESTING):
        members = (m for one in level for m in (one.values() if isinstance(one, dict) else one))
        level = [member for member in members if isinstance(member, dict | list)]
    if level:
        raise ValueError
    return value


def _problem(error: json.JSONDecodeError, column: int) -> str:
    return f"invalid JSON at column {column} ({error.msg.removesuffix(' at')})"
