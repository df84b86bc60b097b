"""A file of answers to a dataset's items: with their ids, or one a line in the dataset's order."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from hellaswag.datasets import Dataset, Example
from hellaswag.errors import FormatError, located
from hellaswag.formats import cells, files, pairs, tables

_HEADERS = cells.Headers(
    id=("ind", "id", "pairID"), answer=("prediction", "pred", "label", "answer")
)
_LAYOUT = tables.Layout(
    lambda names: len(_HEADERS.among(names)) == 2, "the columns 'ind' and 'prediction'"
)


def read_predictions(path: Path, dataset: Dataset, name: str = "") -> list[int]:
    """In the dataset's order. Every item needs one, or leaving out the hard ones would pay."""
    examples = {example.id: example for example in dataset.examples}
    found: dict[str, int] = {}
    if len(examples) < len(dataset):
        raise FormatError(f"{dataset.name} uses one id in two splits. Score one split at a time.")
    with located(name or path.name):
        for row in _rows(files.read_lines(path, files.detect_encoding(path)), list(examples)):
            with located(f"Line {row.line}", "."):
                _add(row, dataset, examples, found)
        if missing := [key for key in examples if key not in found]:
            raise FormatError(
                f"{len(missing):,} of the {len(examples):,} items have no prediction. The first "
                f"is item {missing[0]}."
            )
    return [found[key] for key in examples]


def _rows(lines: Iterator[str], ids: list[str]) -> Iterator[tables.Row]:
    head = list(itertools.islice(lines, 30))
    lines, filled = itertools.chain(head, lines), [line for line in head if line.strip()]
    if not filled or not all(re.fullmatch(r"\s*[\w.-]+\s*", line) for line in filled):
        yield from tables.read_rows(lines, _LAYOUT)
        return
    bare = [(number, line) for number, line in enumerate(lines, 1) if line.strip()]
    header = _HEADERS.among({tables.field_name(bare[0][1])})
    if "id" in header:
        raise FormatError("It has ids, and no column 'prediction'.")
    bare = bare[len(header) :]
    if len(bare) != len(ids):
        raise FormatError(f"It has {len(bare):,} answers, and there are {len(ids):,} items.")
    for key, (number, line) in zip(ids, bare, strict=True):
        yield tables.Row(number, {"ind": key, "prediction": line})


def _add(
    row: tables.Row, dataset: Dataset, examples: dict[str, Example], found: dict[str, int]
) -> None:
    if row.problem:
        raise FormatError(row.problem)
    given = _HEADERS.pick(row.fields)
    key = cells.name(given.get("id"), "ind")
    if key not in examples or key in found:
        fault = "is answered twice" if key in found else "is not among those to be scored"
        raise FormatError(f"item '{key}' {fault}" if key else "'ind' is empty")
    if dataset.classes:
        answer = pairs.class_name(cells.name(given.get("answer"), "prediction"))
        if answer not in dataset.classes:
            raise FormatError(f"'prediction' is {answer!r}, not {' or '.join(dataset.classes)}")
        found[key] = dataset.classes.index(answer)
        return
    position = cells.position(given.get("answer"), len(examples[key].options), "prediction")
    if position is None:
        raise FormatError("'prediction' is empty")
    found[key] = position
