"""A model's answers to a dataset, and the figures that follow from them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from hellaswag import relatedness, stats
from hellaswag.datasets import Dataset, Example, picks

OVERALL, IN_DOMAIN, ZERO_SHOT = "overall", "in-domain", "zero-shot"


def slices_of(example: Example) -> list[str]:
    kind = {True: [ZERO_SHOT], False: [IN_DOMAIN], None: []}[example.zero_shot]
    return [OVERALL, *kind, *filter(None, [example.domain])]


def sliced(dataset: Dataset, credits: Mapping[str, Sequence[float]]) -> list[dict[str, Any]]:
    """For each split and slice, an estimate of each measure."""
    members: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
    for row, example in enumerate(dataset.examples):
        for name in dict.fromkeys(slices_of(example)):
            members[example.split, name].append(row)
    groups = relatedness.group(dataset)
    return [
        {"split": split, "slice": name}
        | {
            measure: asdict(stats.accuracy([values[row] for row in rows], groups[rows].tolist()))
            for measure, values in credits.items()
        }
        for (split, name), rows in sorted(members.items(), key=lambda entry: order(*entry[0]))
    ]


def order(split: str, name: str) -> tuple[int, str, bool, str]:
    """As in the HellaSwag paper: overall first, and validation before test."""
    usual = (OVERALL, IN_DOMAIN, ZERO_SHOT)
    return usual.index(name) if name in usual else len(usual), name, split == "test", split


@dataclass(frozen=True)
class Evaluation:
    """`tables` holds the scores by measure. The last measure is the one that is reported first."""

    model: str
    dataset: Dataset
    tables: dict[str, np.ndarray]
    without_context: dict[str, np.ndarray] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def measure(self) -> str:
        return [*self.tables][-1]

    @cached_property
    def _groups(self) -> list[str]:
        return list(relatedness.group(self.dataset).tolist())

    def accuracy(self, measure: str = "") -> stats.Estimate:
        return self._mean(self.dataset.credits(self.tables[measure or self.measure]))

    def _mean(self, values: np.ndarray) -> stats.Estimate:
        return stats.accuracy(values.tolist(), self._groups)

    def misses(self) -> Iterator[tuple[Example, dict[str, Any]]]:
        """Each example that it got wrong or tied on, with all that a reader needs of it."""
        dataset = self.dataset
        for example, shares in zip(dataset.examples, picks(self.tables[self.measure]), strict=True):
            if wrong := [n for n in np.flatnonzero(shares).tolist() if n != example.label]:
                texts = {"context": example.left, "answers": dataset.answers(example)}
                texts |= {"hypothesis": example.options[0]} if dataset.classes else {}
                yield (
                    example,
                    {"ind": example.id, **texts, "label": example.label, "prediction": wrong[0]},
                )

    def to_json(self) -> dict[str, Any]:
        dataset = self.dataset
        estimates = {measure: self.accuracy(measure) for measure in self.tables}
        blind = {
            measure: {
                "accuracy": asdict(self._mean(dataset.credits(table))),
                "same_answer": asdict(
                    self._mean((picks(table) * picks(self.tables[measure])).sum(1))
                ),
            }
            for measure, table in self.without_context.items()
        }
        return {
            "model": self.model,
            "dataset": dataset.name,
            "items": len(dataset),
            "baseline": dataset.baseline,
            "measure": self.measure,
            **{measure: estimate.value for measure, estimate in estimates.items()},
            "intervals": {measure: asdict(estimate) for measure, estimate in estimates.items()},
            "slices": sliced(
                dataset, {m: dataset.credits(t).tolist() for m, t in self.tables.items()}
            ),
            "without_context": blind or None,
            "notes": self.notes,
        }
