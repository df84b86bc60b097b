"""Sending items to people."""

from collections.abc import Sequence

from django.db import transaction

from annotation.models import Campaign, Showing, Slot
from corpus.lineups import append_lineups
from corpus.models import Ending, Item, Lineup, State
from hellaswag.verdicts import SHOWN_WRONG


@transaction.atomic
def send_batch(campaign: Campaign, size: int) -> int:
    """Open a showing for up to `size` filtered items. Returns how many were sent."""
    waiting = Item.objects.filter(project=campaign.project_id, state=State.FILTERED)
    # An item that a run is writing just now can wait for the next batch.
    items = list(
        waiting.select_for_update(skip_locked=True, no_key=True).order_by("shuffle")[:size]
    )
    for item in items:
        show(campaign, item, [*item.current.wrong, *item.current.reserves], number=1)
        item.state = State.VALIDATING
        item.save(update_fields=["state"])
    return len(items)


def show(campaign: Campaign, item: Item, ranked: Sequence[int], number: int) -> None:
    """Show the first five of `ranked`, and keep the rest in reserve. The caller holds the item."""
    wrong = list(ranked[:SHOWN_WRONG])
    lineup = Lineup(
        item=item, wrong=wrong, reserves=list(ranked[SHOWN_WRONG:]), cause=Lineup.Cause.VALIDATION
    )
    append_lineups([lineup])
    endings = {ending.position: ending for ending in item.endings.all()}
    texts = {None: item.true_ending} | {p: item.pool.candidates[p] for p in wrong}
    new = [
        Ending(item=item, position=p, text=text) for p, text in texts.items() if p not in endings
    ]
    endings.update((ending.position, ending) for ending in Ending.objects.bulk_create(new))
    showing = Showing.objects.create(
        campaign=campaign,
        item=item,
        number=number,
        lineup=lineup,
        endings=[endings[position].pk for position in texts],
    )
    add_slots(showing, item, campaign.votes_per_item)


def add_slots(showing: Showing, item: Item, count: int) -> None:
    Slot.objects.bulk_create(
        Slot(showing=showing, project_id=item.project_id, source=item.source) for _ in range(count)
    )
