"""What audits and evaluations read: multiple-choice items, or entailment pairs."""

import gzip
import json
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from hellaswag.errors import WorkbenchError
from hellaswag.formats import pairs
from hellaswag.splits import TEST, TRAIN


@dataclass(frozen=True)
class Example:
    """An item with its endings, or a premise with one option: its hypothesis."""

    id: str
    context: str
    options: tuple[str, ...]
    label: int | None  # a position among the endings, or among the dataset's classes
    source: str = ""
    opening: str = ""
    category: str = ""
    domain: str = ""
    split: str = ""
    zero_shot: bool | None = None

    @property
    def left(self) -> str:
        return f"{self.context} {self.opening}".strip()


@dataclass(frozen=True)
class Dataset:
    name: str
    examples: Sequence[Example]
    classes: tuple[str, ...] = ()  # of entailment pairs; a multiple-choice set has none

    def __len__(self) -> int:
        return len(self.examples)

    @cached_property
    def labels(self) -> np.ndarray:
        return np.array([example.label for example in self.examples], int)

    @cached_property
    def sizes(self) -> np.ndarray:
        """The number of answers that each example allows."""
        return np.array([len(self.classes or example.options) for example in self.examples], int)

    @property
    def baseline(self) -> float:
        """The majority class's share, or chance."""
        if self.classes:
            return float(np.bincount(self.labels).max() / len(self))
        return float(np.mean(1 / self.sizes))

    def answers(self, example: Example) -> tuple[str, ...]:
        return self.classes or example.options

    def having(self, examples: Iterable[Example]) -> Self:
        return replace(self, examples=list(examples))

    def take(self, rows: Iterable[int]) -> Self:
        return self.having(self.examples[row] for row in rows)

    def labelled(self) -> Self:
        kept = self.having(example for example in self.examples if example.label is not None)
        if not kept:
            raise WorkbenchError(f"{self.name} has no labels, so nothing can be scored on it.")
        return kept

    def train_and_rest(self) -> tuple[Self, Self]:
        """By its own splits. With none but training, all of it is the rest."""
        rest = self.having(example for example in self.examples if example.split != TRAIN)
        train = self.having(example for example in self.examples if example.split == TRAIN)
        return (train, rest) if rest else (rest, train)

    def table(self, flat: np.ndarray) -> np.ndarray:
        """A model's scores with a row for each example, and -inf where it has no such answer."""
        table = np.full((len(self), self.sizes.max()), -np.inf)
        table[np.arange(table.shape[1]) < self.sizes[:, None]] = np.ravel(flat)
        return table

    def credits(self, table: np.ndarray) -> np.ndarray:
        """1 for a right answer and 0 for a wrong one. A tie is shared."""
        return np.asarray(picks(table)[np.arange(len(self)), self.labels])

    def to_bytes(self) -> bytes:
        rows = [astuple(example) for example in self.examples]
        return gzip.compress(json.dumps([self.name, self.classes, rows]).encode(), 3, mtime=0)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        name, classes, rows = json.loads(gzip.decompress(data))
        examples = [Example(row[0], row[1], tuple(row[2]), *row[3:]) for row in rows]
        return cls(name, examples, tuple(classes))

    def to_jsonl(self) -> str:
        """In a layout that reads back the same: HellaSwag's, or premise and hypothesis."""
        return "".join(json.dumps(self._row(e), ensure_ascii=False) + "\n" for e in self.examples)

    def _row(self, e: Example) -> dict[str, Any]:
        row: dict[str, Any] = {"ind": int(e.id) if e.id.isdecimal() else e.id}
        if self.classes:
            label = None if e.label is None else self.classes[e.label]
            row |= {"premise": e.context, "hypothesis": e.options[0], "label": label}
            row["category"] = e.category
        else:
            row |= {"activity_label": e.category, "ctx_a": e.context, "ctx_b": e.opening}
            row |= {"ctx": e.left, "endings": e.options, "label": e.label}
            row["split_type"] = {True: "zeroshot", False: "indomain", None: ""}[e.zero_shot]
        return row | {"split": e.split, "domain": e.domain, "source_id": e.source}


def picks(table: np.ndarray) -> np.ndarray:
    """Each answer's share of first place."""
    best = table == table.max(1, keepdims=True)
    return np.asarray(best / best.sum(1, keepdims=True))


def with_common_classes(datasets: Sequence[Dataset]) -> list[Dataset]:
    """The same sets, with labels that mean the same in all.

    Beside a set with two classes, 'neutral' and 'contradiction' both become 'not_entailment'.
    """
    names = " and ".join(dataset.name for dataset in datasets)
    if len({bool(dataset.classes) for dataset in datasets}) > 1:
        raise WorkbenchError(f"Of {names}, only some hold entailment pairs. They cannot be mixed.")
    if len({dataset.classes for dataset in datasets}) == 1:
        return list(datasets)
    meanings = [meanings_of(dataset) for dataset in datasets]
    if any(pairs.CONTRADICTION not in meaning for meaning in meanings):
        meanings = [
            [m if m == pairs.ENTAILMENT else pairs.NOT_ENTAILMENT for m in meaning]
            for meaning in meanings
        ]
    common = tuple(sorted({m for meaning in meanings for m in meaning}))
    return [
        Dataset(
            dataset.name,
            [
                e if e.label is None else replace(e, label=common.index(meaning[e.label]))
                for e in dataset.examples
            ],
            common,
        )
        for dataset, meaning in zip(datasets, meanings, strict=True)
    ]


def with_test(train: Dataset, test: Dataset) -> Dataset:
    """One dataset of two splits."""
    train, test = with_common_classes([train, test])
    parts = ((train, TRAIN), (test, TEST))
    examples = [replace(e, split=split) for part, split in parts for e in part.examples]
    return Dataset(f"{train.name} / {test.name}", examples, test.classes)


def meanings_of(dataset: Dataset) -> list[str]:
    if unknown := [name for name in dataset.classes if name not in pairs.MEANINGS]:
        raise WorkbenchError(
            f"In {dataset.name}, it is not known what the label '{unknown[0]}' means. Write the "
            "labels as entailment, neutral, contradiction or not_entailment."
        )
    return [pairs.MEANINGS[name] for name in dataset.classes]
