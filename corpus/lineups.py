"""Changing many items' lineups at once."""

from collections.abc import Sequence

from django.db import connection
from django.db.models import OuterRef, Subquery

from corpus.models import Item, Lineup
from hellaswag.batches import chunks


def append_lineups(lineups: Sequence[Lineup]) -> None:
    """Store new lineups and make each its item's current one. The caller has locked the items."""
    if not connection.in_atomic_block:
        raise RuntimeError("Lineups change only inside a transaction.")
    Lineup.objects.bulk_create(lineups, batch_size=500)
    newest = Lineup.objects.filter(item=OuterRef("pk")).order_by("-pk").values("pk")[:1]
    for ids in chunks((lineup.item_id for lineup in lineups), 500):
        Item.objects.filter(pk__in=ids).update(lineup=Subquery(newest))
