"""From lines of CSV, JSON or XML to rows of named fields."""

import csv
import functools
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

from hellaswag.errors import FormatError
from hellaswag.formats import json_values
from hellaswag.formats.files import JSON_ARRAY

_SEPARATORS = ",\t;|"
_HEADER_WITHIN = 30  # lines; a title and notes may stand above the header


class NoHeaderError(FormatError):
    pass


@dataclass(frozen=True)
class Row:
    line: int
    fields: dict[str, Any]
    problem: str = ""  # set, with no fields, when the row could not be parsed


@dataclass(frozen=True)
class Layout:
    is_header: Callable[[set[str]], bool]
    needs: str  # in words, for the error when no header is found
    # The names of a row's cells, if it is of a well-known kind of file that has no header.
    unnamed: Callable[[list[str]], tuple[str, ...] | None] = lambda _: None


@functools.lru_cache(maxsize=1000)
def field_name(header: str) -> str:
    """One spelling for "Source ID", "source-id" and "sourceId"."""
    return re.sub(r"[\W_]+", "", header.casefold())


def read_rows(lines: Iterator[str], layout: Layout) -> Iterator[Row]:
    """The content decides the format, whatever the file is called."""
    head = list(itertools.islice(lines, _HEADER_WITHIN))
    first = next((line.strip() for line in head if line.strip()), None)
    if first is None:
        raise FormatError("The file is empty.")
    everything = itertools.chain(head, lines)
    if JSON_ARRAY.match(first) or first == "{":
        return _unwrapped(json_values.of_document(everything), layout)
    if first.startswith("{"):
        return _unwrapped(json_values.of_lines(everything), layout)
    if first.startswith(("<?xml", "<!DOCTYPE entailment", "<entailment")):
        return _xml_pairs(everything)
    for separator in _SEPARATORS:
        skipped, row = _first_row(head, separator)
        if (names := layout.unnamed(row)) and not layout.is_header({*map(field_name, row)}):
            if separator == "\t":
                return _unnamed(everything, separator, names)
            return _csv(everything, skipped, separator, list(names))
    return _csv(everything, *_find_header(head, layout))


def _first_row(head: list[str], separator: str) -> tuple[int, list[str]]:
    """The first with several cells, and the number of lines above it."""
    for number, line in enumerate(head):
        row = _loosely_quoted(line, separator)
        if line.count('"') % 2 and separator != "\t":  # a quoted cell may go on below
            with suppress(csv.Error):
                row = next(csv.reader(head[number:], delimiter=separator))
        if sum(bool(cell.strip()) for cell in row) > 1:
            return number, _trimmed(row)
    return 0, []


def _trimmed(cells: list[str], least: int = 0) -> list[str]:
    """Without the empty cells that a spreadsheet leaves at the end of a row."""
    while len(cells) > least and not cells[-1].strip():
        cells = cells[:-1]
    return cells


def _unwrapped(values: Iterator[tuple[int, object]], layout: Layout) -> Iterator[Row]:
    """An object may hold the rows: in one list, or by their ids, as ActivityNet Captions does."""
    is_header = functools.lru_cache(maxsize=100)(lambda names: layout.is_header(set(names)))
    for line, value in values:
        row = _json_row(line, value)
        if not isinstance(value, dict) or is_header(tuple(row.fields)):
            yield row
            continue
        lists = [v for v in value.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
        if len(lists) == 1:
            yield from (_json_row(line, member) for member in lists[0])
        elif value and "question" not in value and all(isinstance(v, dict) for v in value.values()):
            yield from (_json_row(line, {"source_id": key} | v) for key, v in value.items())
        else:
            yield row


def _xml_pairs(lines: Iterable[str]) -> Iterator[Row]:
    """The RTE challenges' layout: each `pair` element's attributes and children."""
    parser: Any = ElementTree.XMLPullParser()
    try:
        for number, line in enumerate(lines, 1):
            if "<!ENTITY" in line:
                raise FormatError(f"Line {number}: XML that defines entities is not read.")
            parser.feed(line)
            for _, element in parser.read_events():
                if element.tag == "pair":
                    children = {child.tag: "".join(child.itertext()) for child in element}
                    yield _json_row(number, element.attrib | children)
                    element.clear()
        parser.close()
    except ElementTree.ParseError as error:
        raise FormatError(f"The XML is invalid: {error}.") from None


def _unnamed(lines: Iterable[str], separator: str, names: tuple[str, ...]) -> Iterator[Row]:
    """A line at a time, since such files do not escape their quotation marks."""
    started = False
    for number, line in enumerate(lines, 1):
        cells = _trimmed(_loosely_quoted(line, separator), len(names))
        filled = sum(bool(cell.strip()) for cell in cells)
        started |= filled > 1  # what stands above is a title
        if started and filled and len(cells) != len(names):
            yield Row(number, {}, f"expected {len(names)} cells, but found {len(cells)}")
        elif started and filled:
            yield Row(number, dict(zip(names, cells, strict=True)))


def _json_row(line: int, value: object) -> Row:
    if isinstance(value, FormatError):
        return Row(line, {}, str(value))
    if not isinstance(value, dict):
        return Row(line, {}, "expected a JSON object, in braces")
    return Row(line, {field_name(key): field for key, field in value.items()})


def _csv(lines: Iterator[str], skipped: int, separator: str, names: list[str]) -> Iterator[Row]:
    named = [name for name in names if name]
    if twice := {name for name in named if named.count(name) > 1}:
        raise FormatError(f"Line {skipped}: the header names the column '{min(twice)}' twice.")
    source = itertools.islice(lines, skipped, None)
    consumed: list[str] = []

    def remembered() -> Iterator[str]:
        for line in source:
            consumed.append(line)
            yield line

    reader = csv.reader(remembered(), delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        line = skipped + reader.line_num + 1
        consumed.clear()
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            if "field limit" in str(error) and len(consumed) == 1:
                limit = csv.field_size_limit()
                raise FormatError(f"Line {line}: a cell is over {limit:,} characters.") from None
            if len(consumed) > 1 or consumed[0].count('"') % 2:
                raise FormatError(
                    f"Line {line}: a quotation mark opens a cell and is never properly closed. "
                    'Inside a quoted cell, write " as "".'
                ) from None
            cells = _loosely_quoted(consumed[0], separator)
        if not "".join(cells).strip() or _is_header_again(cells, names):
            continue
        if any(cell.strip() for cell in cells[len(names) :]):
            problem = f"{len(cells)} cells under a header of {len(names)}"
            yield Row(line, {}, f"{problem}; put quotation marks around text with {separator!r}")
        else:
            yield Row(line, dict(zip(names, cells, strict=False)))


def _is_header_again(cells: list[str], names: list[str]) -> bool:
    """As where files have been joined."""
    return len(cells) == len(names) and all(
        len(cell) < len(name) + 20 and field_name(cell) == name
        for cell, name in zip(cells, names, strict=True)
    )


def _loosely_quoted(line: str, separator: str) -> list[str]:
    """A line with spaces after a closing quote, or with speech that only begins a cell."""
    line = re.sub(rf'" ++(?={re.escape(separator)}|\s*$)', '"', line)
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True), [])
    except csv.Error:
        return line.rstrip("\r\n").split(separator)


def _find_header(head: list[str], layout: Layout) -> tuple[int, str, list[str]]:
    is_header = layout.is_header
    for number, line in enumerate(head, 1):
        found = [
            (number, separator, names)
            for separator in _SEPARATORS
            for names in [_header_names(line, separator)]
            if is_header(set(names))
        ]
        # A lone "Text" with a wider header below it is a title.
        if found and not (len(found[0][2]) == 1 and _has_header(head[number:], is_header)):
            return max(found, key=lambda header: len(header[2]))
    first = next(line.strip() for line in head if line.strip())
    raise NoHeaderError(
        f"No header row was found. The file needs {layout.needs}. "
        f"Its first line is: {first[:120]!r}"
    )


def _has_header(head: list[str], is_header: Callable[[set[str]], bool]) -> bool:
    rows = (_header_names(line, separator) for line in head for separator in _SEPARATORS)
    return any(len(names) > 1 and is_header(set(names)) for names in rows)


def _header_names(line: str, separator: str) -> list[str]:
    return [field_name(cell) for cell in line.split(separator)] if len(line) < 10_000 else []
