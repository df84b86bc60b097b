"""A file of votes: item, worker, label."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hellaswag.errors import FormatError
from hellaswag.formats import files, tables
from hellaswag.votes.aggregation import Votes

MOST_LABELS = 200
_HEADERS = {"item": ("item", "task"), "worker": ("worker", "annotator"), "label": ("label",)}
_LAYOUT = tables.Layout(
    lambda names: all(names.intersection(accepted) for accepted in _HEADERS.values()),
    "the columns 'item', 'worker' and 'label'",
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
    try:
        lines = files.read_lines(path, encoding or files.detect_encoding(path))
        for rows, row in enumerate(tables.read_rows(lines, _LAYOUT), 1):  # noqa: B007
            item, worker, label = (_cell(row, column) for column in _HEADERS)
            votes.setdefault((item, worker), label)
        if not votes:
            raise FormatError("The file holds no votes.")
        if (count := len(set(votes.values()))) > MOST_LABELS:
            raise FormatError(f"It has {count:,} different labels, and the limit is {MOST_LABELS}.")
    except FormatError as error:
        raise FormatError(f"{path.name}: {error}") from None
    if repeats := rows - len(votes):
        note(f"{repeats:,} votes repeat a worker on an item. Only the first of each counts.")
    items = {item: n for n, item in enumerate(dict.fromkeys(item for item, _ in votes))}
    _, workers = np.unique([worker for _, worker in votes], return_inverse=True)
    labels, given = np.unique(list(votes.values()), return_inverse=True)
    numbers = np.array([items[item] for item, _ in votes])
    return VoteFile(Votes(numbers, workers, given, len(labels)), list(items), labels.tolist())


def _cell(row: tables.Row, column: str) -> str:
    if row.problem:
        raise FormatError(f"Line {row.line}: {row.problem}.")
    value = next((row.fields[name] for name in _HEADERS[column] if name in row.fields), None)
    if isinstance(value, list | dict):
        raise FormatError(f"Line {row.line}: '{column}' must be text or a number.")
    if value is None or not str(value).strip():
        raise FormatError(f"Line {row.line}: '{column}' is empty.")
    text = unicodedata.normalize("NFKC", str(value)).strip()
    if text == "NaN" or text.startswith(("#DIV/", "#N/A", "#REF!", "#VALUE!")):
        raise FormatError(f"Line {row.line}: '{column}' is {text}, which marks a missing value.")
    return re.sub(r"^(-?\d+)\.0$", r"\1", text)  # as pandas writes a whole number
