"""What a release says of the people who rated it: their votes under pseudonyms, and their pay."""

import csv
import io
from collections.abc import Collection
from typing import Any

from django.db.models import Count, Sum

from annotation.crowds import budgets
from annotation.models import Campaign, Payment, Standing, Vote
from corpus.models import Project, Split
from hellaswag.formats.spreadsheets import inert
from hellaswag.verdicts import Rating

COLUMNS = (
    *("ind", "showing", "annotator", "ending", "is_true", "position", "rating", "pick", "flag"),
    *("seconds", "standing", "simulated"),
)
_RATINGS = {rating.value[0]: rating.value for rating in Rating}


def vote_tables(project: Project, numbers: Collection[int]) -> tuple[bytes, bytes]:
    """CSV with a row for each ending of each vote: of the other splits, and of the test split.

    Comments are left out, since they can name their author.
    """
    texts, pseudonyms = (io.StringIO(), io.StringIO()), dict[int, int]()
    writers = [csv.writer(text, lineterminator="\n") for text in texts]
    for writer in writers:
        writer.writerow(COLUMNS)
    votes = Vote.objects.filter(
        showing__item__project=project,
        standing__in=(Standing.COUNTED, Standing.SURPLUS, Standing.EXCLUDED),
    ).select_related("lease", "showing__item")
    for vote in votes.order_by("showing__item__number", "showing__number", "pk").iterator(2000):
        showing, item = vote.showing, vote.showing.item
        if item is None or item.number not in numbers:
            continue
        who = pseudonyms.setdefault(vote.annotator_id, len(pseudonyms) + 1)
        for position, rank in enumerate(vote.lease.order):
            rating = _RATINGS.get(vote.ratings[rank : rank + 1], "")
            pick = {vote.best: "best", vote.second: "second"}.get(rank, "")
            writers[item.split == Split.TEST].writerow(
                [
                    *(item.number, showing.number, who, inert(showing.endings[rank])),
                    *(int(rank == 0), position, rating, pick, vote.flag, round(vote.seconds, 1)),
                    *(vote.standing, int(project.simulated)),
                ]
            )
    return texts[0].getvalue().encode(), texts[1].getvalue().encode()


def pay(project: Project) -> list[dict[str, Any]]:
    """For each crowd that the product has paid to validate. Sums are minor units, without fees."""
    rows = []
    for campaign in project.campaigns.filter(kind=Campaign.Kind.RATE):
        for crowd in campaign.recruitments.filter(reward__gt=0).order_by("pk"):
            paid = budgets.payments_of(crowd).filter(state=Payment.State.PAID)
            sums = paid.aggregate(paid=Sum("amount"), sittings=Count("sitting", distinct=True))
            if sums["sittings"]:
                wage = budgets.wage(crowd)
                names = {"crowd": crowd.get_crowd_display(), "currency": crowd.currency}
                rows.append(names | sums | {"hourly": wage and wage.hourly})
    return rows
