"""Pages of items that cost the same however many there are: no offset, and no full count."""

from collections.abc import Iterator, Mapping

from django.db.models import QuerySet

from corpus.models import Item

MOST_COUNTED = 1000


class ItemPage:
    """The items `after` or `before` the number that the query gives."""

    def __init__(self, found: QuerySet[Item], query: Mapping[str, str], size: int) -> None:
        after, before = (_number(query.get(name, "")) for name in ("after", "before"))
        if before is None:
            ahead = found if after is None else found.filter(number__gt=after)
            items = list(ahead.order_by("number")[: size + 1])
            self.items = items[:size]
            has_previous, has_next = after is not None, len(items) > size
        else:
            items = list(found.filter(number__lt=before).order_by("-number")[: size + 1])
            self.items = items[:size][::-1]
            has_previous, has_next = len(items) > size, True
        self.before = self.items[0].number if has_previous and self.items else None
        self.after = self.items[-1].number if has_next and self.items else None
        count = len(self.items)
        if has_previous or has_next:
            count = found.order_by().values("pk")[: MOST_COUNTED + 1].count()
        self.amount = f"{'Over ' * (count > MOST_COUNTED)}{min(count, MOST_COUNTED):,} item"
        self.amount += "s" * (count != 1)

    def __iter__(self) -> Iterator[Item]:
        return iter(self.items)


def _number(text: str) -> int | None:
    return int(text) if text.isdecimal() and len(text) < 10 else None
