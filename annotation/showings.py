"""Sending items to people."""

from collections.abc import Mapping, Sequence

from django.db import transaction
from django.db.models import QuerySet

from annotation.models import Campaign, Showing, Slot
from annotation.precompiled import Parameter, Precompiled
from annotation.slots import new_slots
from corpus.lineups import append_lineups
from corpus.models import Ending, Item, Lineup, State
from hellaswag.batches import chunks
from hellaswag.verdicts import SHOWN_WRONG, Verdict

DECISION_FIELDS = ("outcome", "agreement", "confidence", "decided_at", "review", "overruled")


@transaction.atomic
def send_batch(campaign: Campaign, size: int, only: Sequence[int] | None = None) -> int:
    """Open a showing for up to `size` filtered items, of `only` if given. Returns how many."""
    waiting = Item.objects.filter(project=campaign.project_id, state=State.FILTERED)
    waiting = waiting if only is None else waiting.filter(number__in=only)
    # An item that a run is writing just now can wait for the next batch.
    locked = waiting.select_for_update(skip_locked=True, no_key=True).order_by("shuffle")
    ids = list(locked.values_list("pk", flat=True)[:size])
    for chunk in chunks(ids):
        found = Item.objects.filter(pk__in=chunk)
        items = list(found.select_related("lineup", "pool").order_by("shuffle"))
        lineups = [_lineup(item, [*item.current.wrong, *item.current.reserves]) for item in items]
        append_lineups(lineups)
        found.update(state=State.VALIDATING)
        Ending.objects.bulk_create(
            Ending(item=item, position=position, text=text)
            for item, lineup in zip(items, lineups, strict=True)
            for position, text in zip([None, *lineup.wrong], _texts(item, lineup), strict=True)
        )
        showings = Showing.objects.bulk_create(_showing(campaign, lineup) for lineup in lineups)
        Slot.objects.bulk_create(slot for s in showings for slot in new_slots(s, s.wanted))
    return len(ids)


def show_again(
    campaign: Campaign,
    item: Item,
    ended: Showing,
    ranked: Sequence[int],
    verdicts: Mapping[int, Verdict],
    *,
    edited: bool = False,
) -> None:
    """Close a showing, and open one with the first five of `ranked`. The caller holds both."""
    lineup = _lineup(item, ranked)
    store_verdicts(item, dict.fromkeys(lineup.wrong, "") | dict(verdicts))
    set_lineup(item, lineup, State.VALIDATING)
    following = _showing(campaign, lineup)
    following.number, following.edition = ended.number + 1, ended.edition + edited
    # One statement closes the old and opens the new, which keeps a vote within its budget.
    closing = Showing(**{f.attname: getattr(ended, f.attname) for f in Showing._meta.fields[1:]})
    Showing.objects.bulk_create(
        [closing, following],
        update_conflicts=True,
        unique_fields=("item", "number"),
        update_fields=DECISION_FIELDS,
    )
    Slot.objects.bulk_create(new_slots(following, following.wanted))


def store_verdicts(item: Item, verdicts: Mapping[int, str]) -> None:
    """By pool position. A candidate that is new to people gets its row."""
    Ending.objects.bulk_create(
        [
            Ending(item=item, position=p, text=item.pool.candidates[p], verdict=verdict)
            for p, verdict in verdicts.items()
        ],
        update_conflicts=True,
        unique_fields=("item", "position"),
        update_fields=("verdict",),
    )


def set_lineup(item: Item, lineup: Lineup, state: State) -> None:
    """`append_lineups` for one item, with its state changed in the same statement."""
    lineup.save()
    item.lineup, item.state, item.reason = lineup, state, ""
    item.save(update_fields=["lineup", "state", "reason"])


@Precompiled
def _lock_item() -> QuerySet[Item]:
    found = Item.objects.filter(pk=Parameter("pk")).select_related("lineup", "pool")
    return found.select_for_update(no_key=True, of=["self"])


def lock_item(showing: Showing) -> Item:
    """With its lineup and pool. Lock a showing before its item."""
    (item,) = _lock_item(pk=showing.item_id)
    # After a wait for the lock, PostgreSQL reads the item again but not the lineup that it joined.
    return item if item.lineup else _lock_item(pk=item.pk)[0]


def lock_showing(pk: int) -> Showing:
    return Showing.objects.select_for_update(no_key=True).get(pk=pk)


def lock_latest(item_id: int) -> Showing:
    """An item's newest showing, which stays the newest for as long as it is locked."""
    showings = Showing.objects.filter(item=item_id).order_by("-number")
    while True:
        showing = showings.select_for_update(no_key=True)[0]
        if not showings.filter(number__gt=showing.number).exists():
            return showing


def lock_all(item_id: int) -> Showing:
    """The same, after all the earlier ones: showings are always locked oldest first."""
    list(Showing.objects.filter(item=item_id).order_by("number").select_for_update(no_key=True))
    return lock_latest(item_id)


def _lineup(item: Item, ranked: Sequence[int]) -> Lineup:
    wrong, reserves = list(ranked[:SHOWN_WRONG]), list(ranked[SHOWN_WRONG:])
    return Lineup(item=item, wrong=wrong, reserves=reserves, cause=Lineup.Cause.VALIDATION)


def _texts(item: Item, lineup: Lineup) -> list[str]:
    return [item.true_ending, *(item.pool.candidates[position] for position in lineup.wrong)]


def content_of(item: Item, endings: Sequence[str]) -> dict[str, object]:
    return {
        "category": item.category,
        "context": item.context,
        "opening": item.opening,
        "endings": list(endings),
    }


def _showing(campaign: Campaign, lineup: Lineup) -> Showing:
    item = lineup.item
    return Showing(
        project_id=item.project_id,
        campaign=campaign,
        source=item.source,
        content=content_of(item, _texts(item, lineup)),
        item=item,
        lineup=lineup,
        wrong=lineup.wrong,
        wanted=campaign.min_votes,
    )
