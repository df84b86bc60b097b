"""Storing a file's items, all or nothing.

The file is read once, into a scratch database, so that memory stays flat and no lock is held while
it is parsed. Only then is the project locked, and the items copied in.
"""

import json
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from django.db import connection, transaction
from django.db.models import Count
from django.utils import timezone

from corpus.bulk import insert
from corpus.lineups import newest_lineup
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
_DEALT = ("project_id", "number", "shuffle", "split", "zero_shot", "state", "reason")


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
    return _Row(
        *(record.fingerprint, record.context, record.opening, true_ending, json.dumps(endings)),
        *(record.category, record.domain, record.source, str(reason), pool, len(wrong)),
    )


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
    items: list[tuple[Any, ...]] = []
    pooled: dict[int, _Row] = {}
    for number, (split, row) in enumerate(batch, first):
        held_in = held_out.get(row.category)
        reason = row.reason or ("" if held_in in (None, split) else Reason.SPLIT_CONFLICT.value)
        state = State.SET_ASIDE if reason else State.GENERATED if row.pool else State.IMPORTED
        shuffle = derive_seed(project.seed, row.fingerprint)
        dealt = project.pk, number, shuffle, split, held_in == split, state.value, reason
        items.append(row[:_OWN] + dealt)
        if state == State.GENERATED:
            pooled[number] = row
    insert(Item, _Row._fields[:_OWN] + _DEALT, items)
    if pooled:
        _store_wrong_endings(project, pooled)


def _store_wrong_endings(project: Project, rows: dict[int, _Row]) -> None:
    """A user's candidates become the pool. A benchmark's wrong endings become the lineup too."""
    ids = dict(
        project.items.filter(number__range=(min(rows), max(rows))).values_list("number", "pk")
    )
    insert(
        Pool, ("item_id", "packed", "generator"), ((ids[n], r.pool, "") for n, r in rows.items())
    )
    now = str(connection.ops.adapt_datetimefield_value(timezone.now()))
    lineups = {ids[n]: json.dumps([*range(row.wrong)]) for n, row in rows.items() if row.wrong}
    insert(
        Lineup,
        ("item_id", "wrong", "reserves", "cause", "chosen_by", "created_at"),
        ((pk, wrong, "[]", Lineup.Cause.IMPORT.value, "", now) for pk, wrong in lineups.items()),
    )
    Item.objects.filter(pk__in=lineups).update(lineup=newest_lineup(), state=State.FILTERED)
