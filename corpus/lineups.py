"""Changing many items' lineups at once."""

from collections.abc import Sequence

from django.db import connection

from corpus.models import Item, Lineup


def append_lineups(lineups: Sequence[Lineup]) -> None:
    """Store new lineups and make each its item's current one. The caller has locked the items."""
    if not connection.in_atomic_block:
        raise RuntimeError("Lineups change only inside a transaction.")
    Lineup.objects.bulk_create(lineups, batch_size=500)
    items = [Item(pk=lineup.item_id, lineup_id=lineup.pk) for lineup in lineups]
    Item.objects.bulk_update(items, ["lineup"], batch_size=200)
