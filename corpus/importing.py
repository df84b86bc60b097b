"""Storing a file's items, all or nothing.

The file is read once, into a scratch database, so that memory stays flat and no lock is held while
it is parsed. Only then is the project locked, and the items copied in.
"""

import json
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from django.db import connection, transaction
from django.db.models import Count
from django.utils import timezone

from corpus.bulk import insert, new_ids
from corpus.models import Item, Lineup, Pool, Project, Reason, State
from corpus.projects import lock_project, size_of
from hellaswag.batches import chunks
from hellaswag.formats.reading import Reader
from hellaswag.formats.records import Record
from hellaswag.progress import Commentary, quietly
from hellaswag.scratch import scratch_database
from hellaswag.screening import Prompt, screen
from hellaswag.seeds import derive_seed
from hellaswag.splits import Dealer
from hellaswag.text import normalise_ending
from hellaswag.verdicts import NEEDED_WRONG

BATCH = 2000
READING_SHARE = 0.5


@dataclass(frozen=True)
class Imported:
    added: int
    duplicates: int

    def __str__(self) -> str:
        known = f", and left out {self.duplicates:,} duplicates" if self.duplicates else ""
        return f"Added {self.added:,} items{known}."


class _Row(NamedTuple):
    fingerprint: str
    context: str
    opening: str
    true_ending: str
    imported_endings: str
    category: str
    domain: str
    source: str
    # Those above are the item's own columns.
    reason: str
    pool: bytes | None
    wrong: int  # a finished benchmark's wrong endings, which are its pool and its lineup


_OWN = _Row._fields.index("reason")
_OF_A_LINEUP = ("id", "item_id", "wrong", "reserves", "cause", "chosen_by", "created_at")
_DEALT = (
    "id",
    "lineup_id",
    "project_id",
    "number",
    "shuffle",
    "split",
    "zero_shot",
    "state",
    "reason",
)


def stage(reader: Reader, report: Commentary = quietly) -> "Staged":
    """Raises FormatError for a bad file. It touches no project."""
    scratch = scratch_database()
    scratch.execute(f"CREATE TABLE rows ({', '.join(_Row._fields)}, UNIQUE (fingerprint))")
    add, count = f"INSERT OR IGNORE INTO rows VALUES ({','.join('?' * len(_Row._fields))})", 0
    for batch in chunks(reader, BATCH):
        scratch.executemany(add, map(_row, batch))
        count += len(batch)
        report(READING_SHARE * reader.share, "Reading the file")
    return Staged(scratch, count, report)


def _row(record: Record) -> _Row:
    endings, label = record.endings, record.label
    true_ending = "" if label is None else endings[label]
    if len(endings) == 1:  # a finished benchmark is kept as its authors wrote it
        true_ending = normalise_ending(true_ending, record.context, continues=bool(record.opening))
    reason = Reason.NO_KEY if label is None else ""
    reason = reason or (Reason.FEW_CANDIDATES if 1 < len(endings) <= NEEDED_WRONG else "")
    wrong = [text for place, text in enumerate(endings) if place != label]
    pool = Pool.pack(wrong) if wrong else None
    if record.candidates:
        prompt = Prompt(record.context, true_ending, record.category, record.opening)
        pool = Pool.pack(screen(prompt, record.candidates, complete=True))
    texts = record.context, record.opening, true_ending, json.dumps(endings)
    names = record.category, record.domain, record.source
    return _Row._make((record.fingerprint, *texts, *names, str(reason), pool, len(wrong)))


@dataclass(frozen=True)
class Staged:
    _scratch: sqlite3.Connection
    _count: int
    _report: Commentary

    @transaction.atomic
    def store(self, project: Project) -> Imported:
        """Add the items that the project lacks. It can be called once."""
        lock_project(project)
        self._report(READING_SHARE, "Storing the items")
        known = project.items.values_list("fingerprint").iterator(BATCH)
        self._scratch.executemany("DELETE FROM rows WHERE fingerprint = ?", known)
        held_out, first, added = self._deal(project), size_of(project), 0
        rows = self._scratch.execute(
            "SELECT split, rows.* FROM rows JOIN sources USING (source) ORDER BY rows.rowid"
        )
        for batch in chunks(((split, _Row(*row)) for split, *row in rows), BATCH):
            _store(project, first + added, batch, held_out)
            added += len(batch)
            share = READING_SHARE + (1 - READING_SHARE) * added / self._count
            self._report(share, "Storing the items")
        self._scratch.close()
        return Imported(added, self._count - added)

    def _deal(self, project: Project) -> dict[str, str]:
        dealer = Dealer(self._scratch, project.seed)
        old = project.items.values("source", "category", "split", "zero_shot")
        columns = ("source", "category", "size", "split", "zero_shot")
        dealer.add(old.annotate(size=Count("pk")).values_list(*columns).iterator(BATCH))
        dealer.add(
            self._scratch.execute(
                "SELECT source, category, count(), NULL, 0 FROM rows GROUP BY 1, 2"
            )
        )
        dealer.deal()
        return dealer.held_out


def _store(
    project: Project, first: int, batch: Sequence[tuple[str, _Row]], held_out: dict[str, str]
) -> None:
    """A user's candidates become the pool. A benchmark's wrong endings become the lineup too."""
    item_ids = new_ids(Item, len(batch))
    lineup_ids = new_ids(Lineup, sum(row.wrong > 0 for _, row in batch))
    now = str(connection.ops.adapt_datetimefield_value(timezone.now()))
    items, pools, lineups = [], [], []
    for number, (split, row) in enumerate(batch, first):
        pk, lineup_id, held_in = next(item_ids), None, held_out.get(row.category)
        reason = row.reason or ("" if held_in in (None, split) else Reason.SPLIT_CONFLICT)
        state = State.SET_ASIDE if reason else State.IMPORTED
        if row.pool and not reason:
            state = State.FILTERED if row.wrong else State.GENERATED
            pools.append((pk, row.pool, ""))
        if state == State.FILTERED:
            lineup_id, wrong = next(lineup_ids), str([*range(row.wrong)])
            lineups.append((lineup_id, pk, wrong, "[]", Lineup.Cause.IMPORT, "", now))
        shuffle = derive_seed(project.seed, row.fingerprint)
        dealt = pk, lineup_id, project.pk, number, shuffle, split, held_in == split, state, reason
        items.append(row[:_OWN] + dealt)
    insert(Item, _Row._fields[:_OWN] + _DEALT, items)
    insert(Pool, ("item_id", "packed", "generator"), pools)
    insert(Lineup, _OF_A_LINEUP, lineups)
