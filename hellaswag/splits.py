"""Splits and folds. All go by source, since items of one source give each other away."""

import sqlite3
from collections import Counter
from collections.abc import Iterable

from hellaswag.seeds import derive_seed

TRAIN, VALIDATION, TEST = "train", "validation", "test"
SHARES = {TRAIN: 0.70, VALIDATION: 0.15, TEST: 0.15}
FEWEST_CATEGORIES = 5  # with fewer, holding two out would leave training too narrow
_IN_CATEGORY = "source IN (SELECT source FROM groups WHERE category = ?)"


class Dealer:
    """Deals sources to splits, in a `scratch_database`, so that there may be millions.

    Nothing already placed moves. About half of validation and of test is made of whole categories
    that training never sees. The result is the table `sources`, of `source` and `split`.
    """

    def __init__(self, database: sqlite3.Connection, seed: int) -> None:
        self._database, self._seed = database, seed
        self.held_out: dict[str, str] = {}  # zero-shot category -> split
        database.execute("CREATE TABLE groups (source, category, size, split, zero_shot)")

    def add(self, groups: Iterable[tuple[str, str, int, str | None, bool]]) -> None:
        """Items counted by source and category, with any split and whether they are zero-shot."""
        self._database.executemany("INSERT INTO groups VALUES (?, ?, ?, ?, ?)", groups)

    def deal(self) -> None:
        self._database.executescript("""
            CREATE INDEX by_category ON groups (category, source);
            CREATE TABLE sources (source PRIMARY KEY, size, split) WITHOUT ROWID;
            INSERT INTO sources SELECT source, sum(size), max(split) FROM groups GROUP BY source;
        """)
        held = "SELECT DISTINCT category, split FROM groups WHERE zero_shot ORDER BY category"
        for category, split in self._database.execute(held).fetchall():
            self._hold(category, split)
        total, categories = self._row(
            "SELECT total(size), count(DISTINCT nullif(category, '')) FROM groups"
        )
        for split in (VALIDATION, TEST) if categories >= FEWEST_CATEGORIES else ():
            self._hold_more(split, total * SHARES[split])
        self._deal_the_rest()

    def _row(self, query: str, *values: str) -> tuple[float, ...]:
        return tuple(self._database.execute(query, values).fetchone())

    def _hold(self, category: str, split: str) -> None:
        self.held_out[category] = split
        self._database.execute(
            f"UPDATE sources SET split = ? WHERE split IS NULL AND {_IN_CATEGORY}",
            (split, category),
        )

    def _members(self, category: str) -> tuple[float, ...]:
        """The size of its sources, and how many of them are placed."""
        query = f"SELECT total(size), count(split) FROM sources WHERE {_IN_CATEGORY}"
        return self._row(query, category)

    def _hold_more(self, split: str, split_size: float) -> None:
        size = sum(self._members(c)[0] for c, place in self.held_out.items() if place == split)
        fresh = self._database.execute(
            "SELECT category FROM groups WHERE category <> '' GROUP BY category "
            "HAVING count(split) = 0 ORDER BY derive_seed(?, category)",
            (self._seed,),
        )
        for (category,) in fresh:
            if size >= split_size / 2:
                break
            extra, placed = self._members(category)
            closer = abs(size + extra - split_size / 2) < abs(size - split_size / 2)
            # Even a large first category is better than no zero-shot part at all.
            if not placed and (closer or (size == 0 and extra <= 1.5 * split_size)):
                self._hold(category, split)
                size += extra

    def _deal_the_rest(self) -> None:
        query = "SELECT total(size) FROM sources WHERE split = ?"
        filled = {split: self._row(query, split)[0] for split in SHARES}

        def place(source: str, size: int) -> tuple[str, str]:
            split = min(SHARES, key=lambda name: (filled[name] + size / 2) / SHARES[name])
            filled[split] += size
            return split, source

        # Sorted in full before the first row comes, so the updates cannot disturb it.
        waiting = self._database.execute(
            "SELECT source, size FROM sources WHERE split IS NULL ORDER BY derive_seed(?, source)",
            (self._seed,),
        )
        self._database.executemany(
            "UPDATE sources SET split = ? WHERE source = ?", (place(*row) for row in waiting)
        )


def assign_folds(sources: Iterable[str], folds: int, seed: int) -> dict[str, int]:
    """A fold for each source, given once for each of its items. Folds come out near equal."""
    sizes = Counter(sources)
    filled, assigned = [0] * folds, {}
    for source in sorted(sizes, key=lambda name: derive_seed(seed, name)):
        fold = assigned[source] = filled.index(min(filled))
        filled[fold] += sizes[source]
    return assigned
