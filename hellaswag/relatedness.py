"""Which examples give each other away, and so must stay on one side of every split."""

from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np

from hellaswag.datasets import Dataset, Example
from hellaswag.splits import assign_folds
from hellaswag.text import words

LARGEST_SHARE = 0.1  # a text that would tie more together than this is a pattern, not a source


def group(dataset: Dataset) -> np.ndarray:
    """A number for each example, shared by those with one source, hypothesis or context."""
    from scipy.cluster.hierarchy import DisjointSet  # slow to import, and few commands need it

    sets, most = DisjointSet(range(len(dataset))), max(8, LARGEST_SHARE * len(dataset))
    ties: list[tuple[Callable[[Example], object], float]] = [(lambda e: e.source, len(dataset))]
    if dataset.classes:
        ties.append((lambda example: tuple(words(example.options[0])), most))
    ties.append((lambda example: tuple(words(example.context)), most))
    for key, limit in ties:
        for members in _sharing(dataset, key):
            roots = {sets[member] for member in members}
            if sum(map(sets.subset_size, roots)) <= limit:
                for root in roots:
                    sets.merge(members[0], root)
    return np.unique([sets[row] for row in range(len(dataset))], return_inverse=True)[1]


def _sharing(dataset: Dataset, key: Callable[[Example], object]) -> Iterator[list[int]]:
    members: defaultdict[object, list[int]] = defaultdict(list)
    for row, example in enumerate(dataset.examples):
        members[key(example)].append(row)
    return (rows for value, rows in members.items() if value and len(rows) > 1)


def fold_of_each(groups: np.ndarray, folds: int, seed: int) -> np.ndarray:
    names = [*map(str, groups.tolist())]
    assigned = assign_folds(names, folds, seed)
    return np.array([assigned[name] for name in names])


def hold_out(dataset: Dataset, folds: int, seed: int) -> tuple[Dataset, Dataset]:
    """All but one of `folds` parts, and that one."""
    held = fold_of_each(group(dataset), folds, seed) == 0
    return dataset.take(np.flatnonzero(~held)), dataset.take(np.flatnonzero(held))


def unrelated(train: Dataset, test: Dataset) -> Dataset:
    """The training examples that share no source or text with a test example."""
    groups = group(train.having([*train.examples, *test.examples]))
    return train.take(np.flatnonzero(~np.isin(groups[: len(train)], groups[len(train) :])))
