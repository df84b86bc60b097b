"""An item's stored votes, read in one statement and turned into the library's ballots."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from django.db.models import QuerySet

from annotation.models import PLACED, Campaign, Showing, Standing, Vote
from annotation.precompiled import Parameter, Precompiled
from hellaswag.verdicts import LETTERS, UNFITTED, Ballot, Decision, decide


class Row(NamedTuple):
    showing: int
    annotator: int
    standing: str
    ratings: str
    best: int | None
    wrong: list[int]  # the showing's
    confusions: dict[str, Any] | None  # the annotator's


def _rows(**filters: Parameter) -> QuerySet[Vote, Any]:
    fields = (*Row._fields[:5], "showing__wrong", "annotator__confusions")
    return Vote.objects.filter(**filters).order_by("showing", "pk").values_list(*fields)


_on_showing = Precompiled(lambda: _rows(showing=Parameter("pk")))
_on_item = Precompiled(
    lambda: _rows(
        showing__item=Parameter("item_id"),
        showing__edition=Parameter("edition"),
        showing__number__lte=Parameter("number"),
    )
)


def rows_for(showing: Showing) -> list[Row]:
    """Oldest first: the votes on this showing, and on earlier ones whose ratings carry over."""
    found = _on_item(**vars(showing)) if showing.number > 1 else _on_showing(pk=showing.pk)
    return [Row(*row) for row in found]


def counted(showing: Showing, rows: Sequence[Row]) -> int:
    return sum(row.showing == showing.pk and row.standing == Standing.COUNTED for row in rows)


def placed(showing: Showing, rows: Sequence[Row]) -> int:
    return sum(row.showing == showing.pk and row.standing in PLACED for row in rows)


def awaits_confirmation(showing: Showing, rows: Sequence[Row]) -> bool:
    return placed(showing, rows) > counted(showing, rows)


def compute(showing: Showing, campaign: Campaign, rows: Sequence[Row]) -> Decision | None:
    """From stored votes and weights alone, so it can be repeated at any time. None: no votes."""
    if not counted(showing, rows):
        return None
    ranks = {position: rank for rank, position in enumerate([None, *showing.wrong])}
    ballots: dict[int, Ballot] = {}
    for row in rows:
        if row.standing == Standing.COUNTED:
            earlier = ballots.get(row.annotator)  # someone who rates an ending twice counts once
            ratings = dict(earlier.ratings if earlier else {}) | {
                ranks[position]: LETTERS.index(letter)
                for position, letter in zip([None, *row.wrong], row.ratings, strict=False)
                if position in ranks
            }
            picked = row.showing == showing.pk
            ballots[row.annotator] = Ballot(ratings, picked, row.best, row.confusions)
    weights = None if campaign.majority else campaign.weights or UNFITTED
    return decide(len(ranks), list(ballots.values()), weights, campaign.confidence)
