"""Storing a file's items, all or nothing."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from django.db import transaction
from django.db.models import Count, Max

from corpus.lineups import append_lineups
from corpus.models import Item, Lineup, Pool, Project, Reason, State
from corpus.projects import lock_project
from hellaswag.batches import chunks
from hellaswag.formats.reading import Reader
from hellaswag.formats.records import Record
from hellaswag.screening import screen
from hellaswag.seeds import derive_seed
from hellaswag.splits import Splits, assign_splits
from hellaswag.text import normalise_ending
from hellaswag.verdicts import NEEDED_WRONG


@dataclass(frozen=True)
class Imported:
    added: int
    duplicates: int

    def __str__(self) -> str:
        known = f", and left out {self.duplicates:,} duplicates" if self.duplicates else ""
        return f"Added {self.added:,} items{known}."


@transaction.atomic
def import_items(project: Project, reader: Reader) -> Imported:
    """Add the items that the project lacks. A first pass checks the file and plans the splits."""
    lock_project(project)
    wanted: set[str] = set()
    counts: Counter[tuple[str, str]] = Counter()
    total = 0
    for batch in chunks(reader, 500):
        total += len(batch)
        prints = [record.fingerprint for record in batch]
        stored = project.items.filter(fingerprint__in=prints)
        known = set(stored.values_list("fingerprint", flat=True))
        for record, fingerprint in zip(batch, prints, strict=True):
            if fingerprint not in known and fingerprint not in wanted:
                wanted.add(fingerprint)
                counts[record.source, record.category] += 1
    added = len(wanted)
    if added:
        _store(project, reader, wanted, _extend_splits(project, counts))
    return Imported(added, total - added)


def _extend_splits(project: Project, new: Counter[tuple[str, str]]) -> Splits:
    old: Counter[tuple[str, str]] = Counter()
    before = Splits()
    groups = project.items.values_list("source", "category", "split", "zero_shot")
    for source, category, split, zero_shot, count in groups.annotate(Count("pk")):
        old[source, category] += count
        before.sources[source] = split
        if zero_shot:
            before.held_out[category] = split
    return assign_splits(new, old, before, project.seed)


def _store(project: Project, records: Iterable[Record], wanted: set[str], splits: Splits) -> None:
    number = project.items.aggregate(last=Max("number", default=-1))["last"]
    for batch in chunks(records, 500):
        pairs = []
        for record in batch:
            if (fingerprint := record.fingerprint) in wanted:
                wanted.remove(fingerprint)
                number += 1
                pairs.append((_item(project, record, fingerprint, number, splits), record))
        Item.objects.bulk_create([item for item, _ in pairs])
        _store_wrong_endings(pairs)


def _item(project: Project, record: Record, fingerprint: str, number: int, splits: Splits) -> Item:
    split = splits.sources[record.source]
    held_in = splits.held_out.get(record.category)
    true_ending = "" if record.label is None else record.endings[record.label]
    if len(record.endings) == 1:  # a finished benchmark is kept as its authors wrote it
        true_ending = normalise_ending(true_ending, record.context, continues=bool(record.opening))
    reason = ""
    if record.label is None:
        reason = Reason.NO_KEY
    elif held_in not in (None, split):
        reason = Reason.SPLIT_CONFLICT
    elif 1 < len(record.endings) <= NEEDED_WRONG:
        reason = Reason.FEW_CANDIDATES
    pending = State.GENERATED if record.candidates else State.IMPORTED
    return Item(
        project=project,
        number=number,
        fingerprint=fingerprint,
        shuffle=derive_seed(project.seed, fingerprint),
        context=record.context,
        opening=record.opening,
        true_ending=true_ending,
        imported_endings=list(record.endings),
        category=record.category,
        domain=record.domain,
        source=record.source,
        split=split,
        zero_shot=held_in == split,
        state=State.SET_ASIDE if reason else pending,
        reason=reason,
    )


def _store_wrong_endings(pairs: Sequence[tuple[Item, Record]]) -> None:
    """A user's candidates become the pool. A benchmark's wrong endings become the lineup too."""
    pools, lineups = [], []
    for item, record in pairs:
        if item.state == State.SET_ASIDE:
            continue
        if record.candidates:
            usable = screen(item.prompt, record.candidates, complete=True)
            pools.append(Pool(item=item, packed=Pool.pack(usable)))
        elif wrong := [text for place, text in enumerate(record.endings) if place != record.label]:
            pools.append(Pool(item=item, packed=Pool.pack(wrong)))
            positions = list(range(len(wrong)))
            lineups.append(
                Lineup(item=item, wrong=positions, reserves=[], cause=Lineup.Cause.IMPORT)
            )
    Pool.objects.bulk_create(pools)
    append_lineups(lineups)
    Item.objects.filter(pk__in=[lineup.item_id for lineup in lineups]).update(state=State.FILTERED)
