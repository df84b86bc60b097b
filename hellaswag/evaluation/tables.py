"""Results as Markdown, CSV and LaTeX."""

import csv
import io
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hellaswag.evaluation.scores import Evaluation, order
from hellaswag.formats.spreadsheets import inert
from hellaswag.stats import Estimate

DAGGER = "\N{DAGGER}"
_INTERVALS = "Accuracy in percent, with 95% intervals."
_LATEX = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "[": "{[}",
    "*": "{*}",
    DAGGER: r"$^\dagger$",
}


@dataclass(frozen=True)
class Table:
    corner: str
    columns: list[str]
    rows: list[tuple[str, list[Estimate | None]]]
    notes: list[str]

    def to_json(self) -> dict[str, Any]:
        rows = [{"name": name, "cells": [c and vars(c) for c in row]} for name, row in self.rows]
        return {"corner": self.corner, "columns": self.columns, "rows": rows, "notes": self.notes}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Table":
        rows = [(r["name"], [c and Estimate(**c) for c in r["cells"]]) for r in data["rows"]]
        return cls(data["corner"], data["columns"], rows, data["notes"])

    def texts(self, escape: Callable[[str], str] = str) -> list[list[str]]:
        def show(cell: Estimate | None) -> str:
            return str(cell).replace("%", "") if cell else "-"

        body = [[name, *map(show, cells)] for name, cells in self.rows]
        header = [self.corner, *self.columns]
        return [[escape(" ".join(text.split())) for text in row] for row in (header, *body)]

    def to_markdown(self) -> str:
        header, *body = self.texts(lambda text: re.sub(r"([\\|*_`<\[])", r"\\\1", text))
        lines = [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *body)]
        return "\n".join([*lines, "", " ".join(self.notes), ""])

    def to_csv(self) -> str:
        """A row for each cell, with fractions."""
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow([self.corner.lower(), "tested on", "accuracy", "low", "high", "items"])
        for name, cells in self.rows:
            for column, cell in zip(self.columns, cells, strict=True):
                if cell:
                    figures = (round(value, 4) for value in (cell.value, cell.low, cell.high))
                    writer.writerow([inert(name), inert(column), *figures, cell.items])
        return text.getvalue()

    def to_latex(self) -> str:
        """For the packages booktabs and graphicx."""

        def escape(text: str) -> str:
            return "".join(_LATEX.get(character, character) for character in text)

        header, *body = (" & ".join(row) + r" \\" for row in self.texts(escape))
        lines = [
            r"\begin{table*}",
            r"\resizebox{\textwidth}{!}{\begin{tabular}{l" + "r" * len(self.columns) + "}",
            *(r"\toprule", header, r"\midrule", *body, r"\bottomrule"),
            r"\end{tabular}}",
            r"\caption{" + escape(" ".join(self.notes)) + "}",
            r"\end{table*}",
        ]
        return "\n".join(lines) + "\n"


FORMATS: dict[str, Callable[[Table], str]] = {
    "md": Table.to_markdown,
    "csv": Table.to_csv,
    "tex": Table.to_latex,
}


@dataclass(frozen=True)
class Entry:
    """One row of results. `slices` is as `scores.sliced` gives it."""

    name: str
    slices: Sequence[Mapping[str, Any]]
    measure: str = "acc"
    related: bool = False  # to a model that took part in the filtering


def results_table(entries: Sequence[Entry], notes: Sequence[str] = ()) -> Table:
    """Models and people by slice and split, like Table 1 of the HellaSwag paper."""
    cells = [
        {(row["split"], row["slice"]): Estimate(**row[entry.measure]) for row in entry.slices}
        for entry in entries
    ]
    keys = sorted({key for row in cells for key in row}, key=lambda key: order(*key))
    said = [_INTERVALS, *notes]
    if any(entry.measure == "acc_norm" for entry in entries):
        said.append("Zero-shot models are scored by acc_norm.")
    if any(entry.related for entry in entries):
        said.append(f"{DAGGER} Related to a model of the filter, which is unfair to it.")
    return Table(
        "Model",
        [", ".join(filter(None, (name[0].upper() + name[1:], split))) for split, name in keys],
        [
            (entry.name + DAGGER * entry.related, [row.get(key) for key in keys])
            for entry, row in zip(entries, cells, strict=True)
        ],
        said,
    )


def transfer_table(matrix: Sequence[Sequence[Evaluation]]) -> Table:
    """Of the evaluations that `evaluating.transfer` gives."""
    tests = [evaluation.dataset for evaluation in matrix[0]]
    baselines = ", ".join(f"{test.baseline:.1%}" for test in tests)
    notes = [_INTERVALS, f"The model is {matrix[0][0].model}."]
    notes.append(f"{'Majority classes' if tests[0].classes else 'Chance'}: {baselines}.")
    if tests[0].classes:
        notes.append(f"The labels are {', '.join(tests[0].classes)}.")
    return Table(
        "Trained on",
        [test.name for test in tests],
        [(t.name, [e.accuracy() for e in row]) for t, row in zip(tests, matrix, strict=True)],
        [*notes, *(row[0].notes[0] for row in matrix)],
    )
