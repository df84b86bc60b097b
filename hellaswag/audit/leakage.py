"""What one split gives away of another."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from hellaswag.datasets import Dataset, Example
from hellaswag.splits import TRAIN
from hellaswag.text import words

NEAR = 0.8  # of their words and bigrams in common
_BANDS, _ROWS = 8, 3  # MinHash proposes a pair at that likeness 997 times in 1,000
SHOWN = 3


@dataclass(frozen=True)
class Leak:
    kind: str
    count: int  # of examples outside the split that came first
    examples: list[list[str]]  # each: the example, and what gives it away
    across_splits: bool = True


def find_leakage(dataset: Dataset) -> list[Leak]:
    """A row for each thing that was looked for, found or not."""
    examples = sorted(dataset.examples, key=lambda example: example.split != TRAIN)
    texts = [f"{e.left} {' / '.join(sorted(e.options))}" for e in examples]
    keys = [" ".join(words(text)) for text in texts]

    def leak(kind: str, found: dict[int, int], *, across: bool = True) -> Leak:
        shown = [
            [f"{examples[row].split or 'item'} {examples[row].id}: {texts[row]}" for row in pair]
            for pair in list(found.items())[:SHOWN]
        ]
        return Leak(kind, len(found), shown, across)

    def earlier(key: Callable[[int], object], counts: Callable[[Example, Example], bool]) -> Rows:
        first: dict[object, int] = {}
        seen = ((row, first.setdefault(key(row), row)) for row in range(len(keys)) if key(row))
        return {
            row: old for row, old in seen if row != old and counts(examples[row], examples[old])
        }

    repeats = earlier(lambda row: (examples[row].split, keys[row]), lambda *_: True)
    leaks = [leak("Repeats within a split", repeats, across=False)]
    if len({example.split for example in examples}) > 1:
        same = earlier(keys.__getitem__, _apart)
        near = {row: old for row, old in _near(examples, keys) if row not in same}
        sources = earlier(lambda row: examples[row].source, _apart)
        contexts = earlier(lambda row: " ".join(words(examples[row].left)), _apart)
        topics = earlier(
            lambda row: examples[row].category,
            lambda new, old: bool(new.zero_shot) and old.split == TRAIN,
        )
        leaks += [
            leak("Duplicates across splits", same),
            leak("Near-duplicates across splits", near),
            leak("Sources in two splits", sources),
            leak(f"{'Premises' if dataset.classes else 'Contexts'} in two splits", contexts),
        ]
        if dataset.classes:
            hypotheses = earlier(lambda row: " ".join(words(examples[row].options[0])), _apart)
            leaks.append(leak("Hypotheses in two splits", hypotheses))
        else:
            leaks.append(leak("Zero-shot items whose category is in training", topics))
    return leaks


Rows = dict[int, int]


def _apart(first: Example, second: Example) -> bool:
    return first.split != second.split


def _shingles(key: str) -> set[int]:
    parts = key.split()
    return {zlib.crc32(s.encode()) for s in ["", *parts, *map(" ".join, pairwise(parts))]}


def _near(examples: list[Example], keys: list[str]) -> Iterator[tuple[int, int]]:
    """Each is compared with a few earlier ones in each of its buckets, so time is linear."""
    multipliers = np.random.default_rng(0).integers(2**63, size=_BANDS * _ROWS, dtype=np.uint64) | 1
    buckets: defaultdict[bytes, dict[str, list[int]]] = defaultdict(dict)
    for row, (example, key) in enumerate(zip(examples, keys, strict=True)):
        own = _shingles(key)
        hashes = (np.fromiter(own, np.uint64)[:, None] + 1) * multipliers
        proposed: set[int] = set()
        for band in hashes.min(0).reshape(_BANDS, _ROWS):
            bucket = buckets[band.tobytes()]
            proposed.update(r for split, rs in bucket.items() if split != example.split for r in rs)
            if len(members := bucket.setdefault(example.split, [])) < 4:
                members.append(row)
        for other in sorted(proposed):
            theirs = _shingles(keys[other])
            if len(own & theirs) >= NEAR * len(own | theirs):
                yield row, other
                break
