"""One cell of a row, checked. Errors name the column, and the reader adds the line."""

import ast
import functools
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from hellaswag.errors import FormatError
from hellaswag.formats.tables import field_name
from hellaswag.text import tidy

MAX_CHARACTERS = 10_000
MAX_NAME_CHARACTERS = 200
_INVALID, _WORD = re.compile("[\0\ud800-\udfff]"), re.compile(r"[^\W_]")


class Headers:
    """The accepted headers of each field. Where a file has several, the first one listed wins."""

    def __init__(self, **accepted: Sequence[str]) -> None:
        self._names = {field: [*map(field_name, names)] for field, names in accepted.items()}
        self._present = functools.lru_cache(maxsize=100)(self._look_up)

    def _look_up(self, names: tuple[str, ...]) -> dict[str, str]:
        return {
            field: name
            for field, accepted in self._names.items()
            for name in reversed(accepted)
            if name in names
        }

    def among(self, names: set[str]) -> set[str]:
        return {field for field, accepted in self._names.items() if not names.isdisjoint(accepted)}

    def pick(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        return {field: fields[name] for field, name in self._present(tuple(fields)).items()}


def text(value: object, column: str, limit: int = MAX_CHARACTERS, *, optional: bool = False) -> str:
    if value is None and optional:
        return ""
    if type(value) is str and len(value) <= limit and _is_plain(value):
        return value
    if type(value) not in (str, int, float, type(None)):
        raise FormatError(f"'{column}' must be text, not {json.dumps(value)[:40]}")
    cleaned = "" if value is None else tidy(str(value))
    if _INVALID.search(cleaned):
        raise FormatError(f"'{column}' holds a character that is not valid text")
    if len(cleaned) > limit:
        raise FormatError(f"'{column}' has {len(cleaned):,} characters, and the limit is {limit:,}")
    if not optional and not _WORD.search(cleaned):
        raise FormatError(f"'{column}' {'has no words' if cleaned else 'is empty'}")
    return cleaned


def _is_plain(value: str) -> bool:
    """Nearly every cell is, and so needs no more checks."""
    is_tidy = value[:1].isalnum() and value[-1] != " " and "  " not in value
    return is_tidy and value.isascii() and value.isprintable()


def name(value: object, column: str, limit: int = MAX_NAME_CHARACTERS) -> str:
    """An optional text, such as an id. `3.0` is 3, as pandas writes a whole number."""
    given = text(value, column, limit, optional=True)
    return re.sub(r"^(-?\d+)\.0+$", r"\1", given) if given.endswith("0") else given


def texts(
    value: object, column: str, *, optional: bool = False, symbols: bool = False
) -> tuple[str, ...]:
    """A list, or its JSON, or its Python as pandas writes it. With `symbols`, '+' is a text."""
    for parse in (json.loads, _python_list) if isinstance(value, str) else ():
        if isinstance(value, str) and value.lstrip().startswith("["):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                value = parse(value.strip())
    if not isinstance(value, list) or not (value or optional):
        raise FormatError(f"'{column}' must be a JSON list of texts")
    found = tuple([text(member, column, optional=optional or symbols) for member in value])
    if not (optional or all(found)):
        raise FormatError(f"'{column}' has an empty member")
    return found


def _python_list(source: str) -> object:
    """Not NumPy's form, which has no commas, and so would be read as one joined text."""
    if re.search(r"""['"]\s+['"]""", source):
        raise ValueError
    return ast.literal_eval(source)


def position(value: object, count: int, column: str = "label") -> int | None:
    """Of one of `count` endings, from 0 or as a letter."""
    given = name(value, column)
    if given in ("", "-1"):
        return None
    number = ord(given.upper()) - ord("A") if re.fullmatch("[A-Za-z]", given) else count
    number = int(given) if re.fullmatch("[0-9]{1,6}", given) else number
    if number >= count:
        hint = ". If the file counts from 1, subtract one" if given == str(count) else ""
        raise FormatError(
            f"'{column}' is {given[:20]!r}; it must count from 0 to {count - 1}{hint}"
        )
    return number
