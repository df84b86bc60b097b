"""What a reviewer is told of an item."""

from collections import Counter
from dataclasses import dataclass

from annotation.models import Lease, Showing, Standing, Vote
from corpus.models import Item
from hellaswag.verdicts import LETTERS, Rating, Verdict


@dataclass(frozen=True)
class RatedEnding:
    text: str
    ratings: dict[str, int]
    best: int
    verdict: str

    @property
    def rejected(self) -> bool:
        return self.verdict in (Verdict.PLAUSIBLE, Verdict.GIBBERISH)


def endings(item: Item, showing: Showing) -> list[RatedEnding]:
    """By rank: the true one is first."""
    votes = list(showing.votes.filter(standing=Standing.COUNTED))
    verdicts = dict(item.endings.values_list("position", "verdict"))
    bests = Counter(vote.best for vote in votes)
    return [
        RatedEnding(
            text,
            {
                rating.value: sum(vote.ratings[rank : rank + 1] == letter for vote in votes)
                for rating, letter in zip(Rating, LETTERS, strict=True)
            },
            bests[rank],
            verdicts.get(position, ""),
        )
        for rank, (position, text) in enumerate(
            zip([None, *showing.wrong], showing.endings, strict=True)
        )
    ]


@dataclass(frozen=True)
class Remark:
    annotator: str
    showing: int
    flag: str  # in words
    comment: str


def remarks(item: Item) -> list[Remark]:
    """Flags and comments, those given with a skip among them."""
    unheard = (Standing.SUPERSEDED, Standing.PROVISIONAL, Standing.VOID)
    votes = Vote.objects.filter(showing__item=item).exclude(standing__in=unheard)
    skips = Lease.objects.filter(showing__item=item).exclude(comment="")
    related = ("annotator__user", "showing")
    return [
        Remark(str(vote.annotator), vote.showing.number, vote.get_flag_display(), vote.comment)
        for vote in votes.exclude(flag="", comment="").select_related(*related).order_by("pk")
    ] + [
        Remark(str(lease.annotator), lease.showing.number, "Skipped", lease.comment)
        for lease in skips.select_related(*related).order_by("pk")
    ]
