"""Finding items, and one item's whole story."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Prefetch, QuerySet

from annotation import checks
from annotation.models import Showing, Vote
from corpus.models import Item, Project
from corpus.searching import search


def find_items(
    project: Project, state: str = "", split: str = "", q: str = "", unanimous: bool = False
) -> QuerySet[Item]:
    found = project.items.filter(**{k: v for k, v in (("state", state), ("split", split)) if v})
    if unanimous:
        found = found.filter(pk__in=checks.unanimous(project).values("item"))
    found = search(project, found, q.strip()) if q.strip() else found
    return found.prefetch_related("lineup", "pool")  # a join would be made before the limit


@dataclass(frozen=True)
class WrongEnding:
    text: str
    is_new: bool
    verdict: str
    margins: dict[str, float]  # by discriminator: its score less the true ending's


@dataclass(frozen=True)
class Step:
    cause: str
    chosen_by: str
    created_at: datetime
    endings: list[WrongEnding]


def steps_of(item: Item) -> list[Step]:
    """The lineups that changed its wrong endings, and not only the reserves."""
    verdicts = dict(item.endings.values_list("position", "verdict"))
    steps: list[Step] = []
    before: dict[int, WrongEnding] = {}
    for lineup in item.lineups.order_by("pk"):
        if set(lineup.wrong) != set(before):
            pool = item.pool.candidates
            before = {
                p: WrongEnding(pool[p], bool(before) and p not in before, verdicts.get(p, ""), {})
                for p in lineup.wrong
            }
            steps.append(
                Step(lineup.cause, lineup.chosen_by, lineup.created_at, [*before.values()])
            )
        for name, margins in sorted((lineup.margins or {}).items()):
            for position, margin in zip(lineup.wrong, margins, strict=True):
                before[position].margins.setdefault(name, margin)
    return steps


def showings_of(item: Item) -> QuerySet[Showing]:
    votes = Vote.objects.select_related("annotator__user").order_by("pk")
    return item.showings.prefetch_related(Prefetch("votes", votes)).order_by("number")
