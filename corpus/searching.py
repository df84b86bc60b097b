"""Finding items by their text.

A trigram index on the items themselves would slow every import and verdict. So on PostgreSQL a
chore copies a large project's text to `Listing`, and a search reads the items until that is done.
"""

import re

from django.db import connection
from django.db.models import Exists, OuterRef, QuerySet, Subquery, TextField, Value
from django.db.models.functions import Concat, Lower

from corpus.models import Item, Listing, Project
from corpus.projects import LARGE
from jobs.scheduler import for_each, periodic

LISTED_A_ROUND = 10_000
_FIELDS = ("context", "opening", "true_ending", "category", "source")
_TEXT = Lower(Concat(*(p for f in _FIELDS for p in (f, Value(" "))), output_field=TextField()))


def search(project: Project, items: QuerySet[Item], text: str) -> QuerySet[Item]:
    """By a part of the text, category or source in any letter case, or by `#` and the number."""
    if re.fullmatch("#[0-9]{1,9}", text):
        return items.filter(number=int(text[1:]))
    last = project.items.order_by("-number").values("pk")[:1]
    if Listing.objects.filter(item=Subquery(last)).exists():
        return items.filter(listing__text__contains=Lower(Value(text)))
    return items.alias(text=_TEXT).filter(text__contains=Lower(Value(text)))


def relist(item: Item) -> None:
    """After an edit."""
    text = Item.objects.filter(pk=item.pk).values(text=_TEXT)
    Listing.objects.filter(item=item).update(text=Subquery(text))


@periodic
def list_large_projects() -> None:
    if connection.vendor != "postgresql":
        return
    large = Exists(Item.objects.filter(project=OuterRef("pk"), number=LARGE - 1))
    for_each(Project.objects.filter(large), list_more)


def list_more(project: Project) -> int:
    """In the order of their numbers, so that the last item's listing says that all have one."""
    listed = project.items.filter(listing__isnull=False).order_by("-number")
    after = listed.values_list("number", flat=True).first()
    waiting = project.items.filter(number__gt=-1 if after is None else after).order_by("number")
    rows = waiting.values_list("pk", _TEXT)[:LISTED_A_ROUND]
    made = [Listing(item_id=pk, text=text) for pk, text in rows]
    return len(Listing.objects.bulk_create(made, batch_size=2000, ignore_conflicts=True))
