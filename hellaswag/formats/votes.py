"""A file of votes: item, worker, label."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hellaswag.errors import FormatError, located
from hellaswag.formats import cells, files, tables
from hellaswag.votes.aggregation import Votes

MOST_LABELS = 200
_COLUMNS = {"item": ("item", "task"), "worker": ("worker", "annotator"), "label": ("label",)}
_HEADERS = cells.Headers(**_COLUMNS)
_LAYOUT = tables.Layout(
    lambda names: _HEADERS.among(names) == {*_COLUMNS}, "the columns 'item', 'worker' and 'label'"
)


@dataclass(frozen=True)
class VoteFile:
    votes: Votes
    items: list[str]  # in the order of their first votes
    labels: list[str]


def read_votes(
    path: Path, encoding: str | None = None, note: Callable[[str], None] = lambda _: None
) -> VoteFile:
    """A worker's later votes on an item are left out, since they are not a second opinion."""
    votes: dict[tuple[str, str], str] = {}
    rows = 0
    with located(path.name):
        lines = files.read_lines(path, encoding or files.detect_encoding(path))
        for rows, row in enumerate(tables.read_rows(lines, _LAYOUT), 1):  # noqa: B007
            item, worker, label = _cells(row)
            votes.setdefault((item, worker), label)
        if not votes:
            raise FormatError("The file holds no votes.")
        if (count := len(set(votes.values()))) > MOST_LABELS:
            raise FormatError(f"It has {count:,} different labels, and the limit is {MOST_LABELS}.")
    if repeats := rows - len(votes):
        note(f"{repeats:,} votes repeat a worker on an item. Only the first of each counts.")
    items = {item: n for n, item in enumerate(dict.fromkeys(item for item, _ in votes))}
    _, workers = np.unique([worker for _, worker in votes], return_inverse=True)
    labels, given = np.unique(list(votes.values()), return_inverse=True)
    numbers = np.array([items[item] for item, _ in votes])
    return VoteFile(Votes(numbers, workers, given, len(labels)), list(items), labels.tolist())


def _cells(row: tables.Row) -> list[str]:
    with located(f"Line {row.line}", "."):
        if row.problem:
            raise FormatError(row.problem)
        found = _HEADERS.pick(row.fields)
        return [_cell(found.get(column), column) for column in _COLUMNS]


def _cell(value: object, column: str) -> str:
    given = str(value) if isinstance(value, bool) else value
    text = unicodedata.normalize("NFKC", cells.name(given, column, cells.MAX_CHARACTERS))
    if not text:
        raise FormatError(f"'{column}' is empty")
    if text == "NaN" or text.startswith(("#DIV/", "#N/A", "#REF!", "#VALUE!")):
        raise FormatError(f"'{column}' is {text}, which marks a missing value")
    return text
