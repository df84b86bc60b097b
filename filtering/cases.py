"""Between database rows and the library's cases.

A case's key is the item's number, not its id, so a seeded run does not depend on what else the
database holds.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

import numpy as np

from corpus.lineups import append_lineups
from corpus.models import UNSENT, Ending, Item, Lineup, Project, Reason, State
from corpus.projects import lock_project
from filtering.models import Vectors
from hellaswag.batches import chunks
from hellaswag.filtering.cases import Case, Load
from hellaswag.verdicts import Verdict

# Pairs of an item's number and a lineup's id: items as they stood when a job started.
Pins = Iterable[Sequence[int]]


def case_loader(project_id: int, pins: Pins = ()) -> Load:
    """Loads a chunk at a time, with the pinned lineup or else the current one."""
    pinned = {pin[0]: pin[1] for pin in pins}

    def load(numbers: Sequence[int]) -> Iterator[Case]:
        for chunk in chunks(numbers):
            yield from _load(project_id, chunk, pinned)

    return load


def _load(project_id: int, numbers: Sequence[int], pinned: Mapping[int, int]) -> Iterator[Case]:
    found = Item.objects.filter(project=project_id, number__in=numbers).select_related("pool")
    items = {item.number: item for item in found}
    ids = [item.pk for item in items.values()]
    lineups = Lineup.objects.in_bulk([pinned.get(n, item.lineup_id) for n, item in items.items()])
    vectors = Vectors.objects.in_bulk(ids)
    rejected = _rejected(ids)
    for number in numbers:
        item = items[number]
        lineup, frozen = lineups.get(pinned.get(number, item.lineup_id)), vectors.get(item.pk)
        yield Case(
            key=number,
            source=item.source,
            prompt=item.prompt,
            candidates=item.pool.candidates,
            wrong=tuple(lineup.wrong) if lineup else (),
            reserves=tuple(lineup.reserves) if lineup else (),
            barred=frozenset(rejected[item.pk]).union(frozen.paraphrases if frozen else ()),
            vectors={
                name: _covering(array, item.pool.candidates)
                for name, array in (frozen.arrays if frozen else {}).items()
            },
        )


def _covering(vectors: np.ndarray, candidates: Sequence[str]) -> np.ndarray:
    """An ending that a reviewer wrote came after the embedding, and gets the pool's mean."""
    missing = 1 + len(candidates) - len(vectors)
    return np.pad(vectors, ((0, missing), (0, 0)), "mean") if missing else vectors


def _rejected(ids: Sequence[int]) -> defaultdict[int, set[int]]:
    verdicts = (Verdict.PLAUSIBLE, Verdict.GIBBERISH)
    endings = Ending.objects.filter(item__in=ids, verdict__in=verdicts)
    rejected: defaultdict[int, set[int]] = defaultdict(set)
    for item_id, position in endings.values_list("item", "position"):
        if position is not None:
            rejected[item_id].add(position)
    return rejected


def sources_of(project_id: int, numbers: Collection[int]) -> dict[int, str]:
    wanted = set(numbers)
    rows = (
        Item.objects.filter(project=project_id).order_by("number").values_list("number", "source")
    )
    return {number: source for number, source in rows.iterator() if number in wanted}


def store_lineups(
    project_id: int,
    proposals: Iterable[tuple[Case, Case]],
    cause: Lineup.Cause,
    chosen_by: str,
    margins: Mapping[int, Mapping[str, Sequence[float]]] = {},
) -> set[int]:
    """Store what a model chose, given each case before and after. Returns the keys written.

    People may have moved while the model worked, and they come first: an item's wrong endings
    change only while it is unsent, and nothing is written over a lineup that has changed since.
    """
    changed = {old.key: (old, new) for old, new in proposals if _lineup(old) != _lineup(new)}
    stored = set()
    lock_project(Project(pk=project_id))  # an exclusion locks many items too, in another order
    for chunk in chunks(sorted(changed)):
        items = Item.objects.filter(project=project_id, number__in=chunk).order_by("number")
        locked = list(items.select_for_update(no_key=True))
        current = Lineup.objects.in_bulk([item.lineup_id for item in locked])
        lineups = []
        for item in locked:
            old, new = changed[item.number]
            now = current.get(item.lineup_id)
            untouched = now is None or (now.wrong, now.reserves) == _lineup(old)
            only_reserves = item.state == State.VALIDATING and new.wrong == old.wrong
            if untouched and (item.state in UNSENT or only_reserves):
                wrong, reserves = _lineup(new)
                lineup = Lineup(item=item, wrong=wrong, reserves=reserves, cause=cause)
                lineup.chosen_by, lineup.margins = chosen_by, _rounded(margins.get(item.number))
                lineups.append(lineup)
                stored.add(item.number)
        append_lineups(lineups)
    return stored


def _rounded(margins: Mapping[str, Sequence[float]] | None) -> dict[str, list[float]] | None:
    return {name: [round(m, 3) for m in row] for name, row in margins.items()} if margins else None


def _lineup(case: Case) -> tuple[list[int], list[int]]:
    return list(case.wrong), list(case.reserves)


def set_aside(project_id: int, numbers: Sequence[int], reason: Reason) -> int:
    """Returns how many were set aside. One that has gone to people meanwhile stays with them."""
    unsent = Item.objects.filter(project=project_id, state__in=UNSENT)
    return sum(
        unsent.filter(number__in=chunk).update(state=State.SET_ASIDE, reason=reason)
        for chunk in chunks(numbers)
    )
