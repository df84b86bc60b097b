"""What the linear probes read. Each matrix has a row for each ending, or for each pair.

Nothing here looks at a label, so the matrices are built once for all folds.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import sparse

from hellaswag.datasets import Dataset
from hellaswag.discriminators.features import tokens

# Bounds the word pairs of long texts. The most frequent words stay, wherever they stand.
MOST_CROSSED = (40, 24)
MOST_PAIRS = 50_000_000  # in all rows, which bounds memory; beyond it fewer words stay


@dataclass(frozen=True)
class Bag:
    """Which rows hold which features."""

    matrix: sparse.csr_array
    names: np.ndarray

    @classmethod
    def of(cls, rows: Iterable[Iterable[str]]) -> "Bag":
        numbers: dict[str, int] = {}
        columns, offsets = [], [0]
        for row in rows:
            columns += [numbers.setdefault(name, len(numbers)) for name in dict.fromkeys(row)]
            offsets.append(len(columns))
        names = np.array(list(numbers), object)
        return cls(_ones(np.array(columns, np.int32), np.array(offsets), len(names)), names)

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.matrix.indices, minlength=len(self.names))

    def most_frequent(self, most: int) -> sparse.csr_array:
        """At most that many features in each row."""
        matrix = self.matrix
        rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
        order = np.lexsort((-self.counts[matrix.indices], rows))
        kept = np.arange(matrix.nnz) - matrix.indptr[rows] < most
        offsets = np.append(0, np.minimum(np.diff(matrix.indptr), most).cumsum())
        return _ones(matrix.indices[order][kept], offsets, matrix.shape[1])

    def scaled(self) -> sparse.csr_array:
        """Without features seen once, and with rows of about unit length."""
        matrix = self.matrix[:, np.flatnonzero(self.counts > 1)]
        return matrix / np.float32(np.sqrt(max(1.0, matrix.nnz / matrix.shape[0])))


def _ones(columns: np.ndarray, offsets: np.ndarray, width: int) -> sparse.csr_array:
    parts = np.ones(len(columns), np.float32), columns.astype(np.int32), offsets.astype(np.int32)
    return sparse.csr_array(parts, shape=(len(offsets) - 1, width))


def cross(left: Bag, right: Bag) -> Bag:
    """Every feature of one with every feature of the other. A name is their two columns."""
    most, sizes = np.array(MOST_CROSSED), np.diff([left.matrix.indptr, right.matrix.indptr]).T
    while np.minimum(sizes, most).prod(1, np.int64).sum() > MOST_PAIRS and most.min() > 1:
        most = most * 7 // 8
    first, second = left.most_frequent(most[0]), right.most_frequent(most[1])
    rows = np.repeat(np.arange(first.shape[0]), np.diff(first.indptr))
    partners = second[rows]
    codes = np.repeat(first.indices.astype(np.int64), np.diff(partners.indptr)) * len(right.names)
    distinct, columns = np.unique(codes + partners.indices, return_inverse=True)
    names = np.column_stack(np.divmod(distinct, max(1, len(right.names))))
    return Bag(_ones(columns, partners.indptr[first.indptr], len(distinct)), names)


def _bigrams(parts: Sequence[str]) -> list[str]:
    return [f"{first} {second}" for first, second in pairwise(["^", *parts, "$"])]


def last_word(parts: Sequence[str]) -> list[str]:
    return [part for part in parts if part[0].isalnum()][-1:]


class Features:
    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        widths = np.array([len(example.options) for example in dataset.examples])
        self.starts = np.cumsum(widths) - widths
        self.owners = np.repeat(np.arange(len(dataset)), widths)  # each row's example
        self._left = [tokens(f"{e.category} {e.left}") for e in dataset.examples]
        self._right = [tokens(text) for example in dataset.examples for text in example.options]

    def _of_contexts(self, rows: Iterable[Iterable[str]]) -> Bag:
        bag = Bag.of(rows)
        return Bag(bag.matrix[self.owners], bag.names)

    @cached_property
    def left_words(self) -> Bag:
        return self._of_contexts(self._left)

    @cached_property
    def right_words(self) -> Bag:
        return Bag.of(self._right)

    @cached_property
    def word_pairs(self) -> Bag:
        return cross(self.left_words, self.right_words)

    @cached_property
    def _places(self) -> Bag:
        places = np.arange(len(self.owners)) - self.starts[self.owners]
        return Bag.of([str(place)] for place in places.tolist())

    @cached_property
    def right(self) -> sparse.csr_array:
        """The ending's words and bigrams, and its length."""
        return joined(self.unordered_right, Bag.of(map(_bigrams, self._right)).scaled())

    @cached_property
    def unordered_right(self) -> sparse.csr_array:
        return joined(self.right_words.scaled(), _binned(self._lengths(self._right)))

    def left(self) -> sparse.csr_array:
        """A context is the same for all endings, so all that it can give away is a position."""
        if not self.dataset.classes:
            return cross(self.left_words, self._places).scaled()
        bigrams = Bag.of(map(_bigrams, self._left)).scaled()
        return joined(self.left_words.scaled(), bigrams, _binned(self._lengths(self._left)))

    def unordered(self) -> sparse.csr_array:
        return joined(self.unordered_right, self.left_words.scaled(), self.overlap[:, :_UNORDERED])

    def one_word(self) -> sparse.csr_array:
        word = self._of_contexts(map(last_word, self._left))
        repeated = [
            [bool(set(last_word(self._left[owner])) & set(right))]
            for owner, right in zip(self.owners, self._right, strict=True)
        ]
        crossed = cross(word, self.right_words).scaled()
        return joined(self.right, word.scaled() / 2, crossed, np.array(repeated))

    def crossed(self) -> sparse.csr_array:
        """Weighed up, since a few pairs among a row's hundreds may hold the whole shortcut."""
        return joined(3 * self.word_pairs.scaled(), self.right_words.scaled())

    def position(self) -> sparse.csr_array:
        return self._places.matrix

    def length(self) -> sparse.csr_array:
        own = self._lengths(self._right)
        letters = np.log1p([len(text) for e in self.dataset.examples for text in e.options])
        if self.dataset.classes:
            context = self._lengths(self._left)
            return joined(_binned(own), _binned(letters), _binned(context), _binned(own - context))
        longest, shortest = (
            letters == extreme.reduceat(letters, self.starts)[self.owners]
            for extreme in (np.maximum, np.minimum)
        )
        return joined(_binned(own), _binned(letters), np.column_stack([longest, shortest]))

    @cached_property
    def overlap(self) -> sparse.csr_array:
        contexts = [(set(parts), set(pairwise(parts))) for parts in self._left]
        counts = dict(zip(self.right_words.names, self.right_words.counts, strict=True))
        rarity = {word: np.log(len(self.owners) / count) + 0.1 for word, count in counts.items()}
        rows = []
        for owner, parts in zip(self.owners, self._right, strict=True):
            (known, known_pairs), own = contexts[owner], dict.fromkeys(parts or ["."])
            shared = [word for word in own if word in known]
            weights = [sum(rarity.get(word, 1) for word in some) for some in (shared, own)]
            in_order = sum(pair in known_pairs for pair in pairwise(parts)) / len(own)
            rows.append([len(shared) / len(own), weights[0] / weights[1], len(shared), in_order])
        return joined(*map(_binned, np.array(rows).T))

    def likeness(self) -> sparse.csr_array:
        """How much of its wording an ending shares with the item's other endings."""
        rows = []
        for start, size in zip(self.starts, self.dataset.sizes, strict=True):
            sets = [set(parts) for parts in self._right[start : start + size]]
            for own in sets:
                shares = [len(own & s) / max(1, len(own | s)) for s in sets if s is not own]
                rows.append([sum(shares) / len(shares), max(shares)])
        return joined(*map(_binned, np.array(rows).T))

    @staticmethod
    def _lengths(rows: Sequence[Sequence[str]]) -> np.ndarray:
        return np.log1p([len(parts) for parts in rows])


_STEPS = 6
_UNORDERED = 3 * (_STEPS + 1)  # the overlap's columns that word order does not change


def _binned(values: np.ndarray) -> np.ndarray:
    """The value and steps at its quantiles, so that a linear model can prefer the middle."""
    edges = np.quantile(values, np.arange(1, _STEPS + 1) / (_STEPS + 1))
    standard = (values - values.mean()) / max(float(values.std()), 1e-6)
    return np.column_stack([standard / 4, (values[:, None] > edges) / 4])


def joined(*parts: np.ndarray | sparse.csr_array) -> sparse.csr_array:
    return sparse.hstack([sparse.csr_array(part, dtype=np.float32) for part in parts], "csr")
