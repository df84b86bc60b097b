"""Fitting the model of annotators to a campaign's votes, and all else that needs every vote.

It runs beside the voting. Until it next runs, verdicts use the weights that it left.
"""

from array import array
from collections import defaultdict
from dataclasses import asdict
from datetime import timedelta
from statistics import median

import numpy as np
from django.db import transaction
from django.db.models import Sum
from django.utils import timezone

from annotation import checks
from annotation.models import Agreement, Annotator, Campaign, Standing, Vote
from corpus.models import Project
from hellaswag.verdicts import LETTERS
from hellaswag.votes import aggregation, agreement

PATIENCE = timedelta(minutes=1)
PATIENCE_A_VOTE = timedelta(milliseconds=3)  # or a large campaign would never stop fitting
MOST_FITTED = 600_000  # the latest ratings or picks; agreement uses them all
_FEWEST_ITEMS, _FEWEST_PEERS = 5, 3


def _changes(campaign: Campaign) -> int:
    annotators = Annotator.objects.filter(project=campaign.project_id)
    return int(annotators.aggregate(total=Sum("changes", default=0))["total"])


def weigh_if_due(
    campaign: Campaign, growth: float = aggregation.GROWTH, *, timed: bool = True
) -> None:
    """When votes have grown by a share, so that the work stays in proportion to the voting.

    If `timed`, also once a change has waited a while.
    """
    campaign.refresh_from_db(fields=["weighed_at", "weighed_changes"])
    new = _changes(campaign) - campaign.weighed_changes
    patience = max(PATIENCE, campaign.weighed_changes * PATIENCE_A_VOTE)
    waited = timed and campaign.weighed_at and timezone.now() - campaign.weighed_at > patience
    if new and (waited or new >= growth * campaign.weighed_changes):
        weigh(campaign)


def weigh_latest(project: Project) -> None:
    """Bring the stored figures up to the last vote, before they are printed or published."""
    for campaign in project.campaigns.filter(kind=Campaign.Kind.RATE):
        weigh_if_due(campaign, growth=0)


def weigh(campaign: Campaign) -> None:
    changes = _changes(campaign)  # first, so that a vote cast meanwhile leaves it due again
    ratings, picks = _read(campaign)
    people = list(Annotator.objects.filter(project=campaign.project_id).order_by("pk"))
    weights = {}
    confusions: defaultdict[int, dict[str, list[list[float]]]] = defaultdict(dict)
    for kind, table, classes in (("ratings", ratings, len(LETTERS)), ("picks", picks, 2)):
        if len(table):
            votes, ids = _votes(_latest(table)[-MOST_FITTED:], classes)
            fit = aggregation.fit(votes)
            weights[kind] = fit.crowd.tolist()
            weights.setdefault("prior", fit.prior.tolist())
            for pk, matrix in zip(ids, fit.confusions.tolist(), strict=True):
                confusions[pk][kind] = matrix
    rounds = {0: ratings} | {n: ratings[ratings[:, 4] == n] for n in set(ratings[:, 4].tolist())}
    figures = {number: _agreement(table) for number, table in rounds.items() if len(table)}
    rates = [
        tally.items_right / tally.items
        for tally in (person.tally for person in people if not person.excluded)
        if tally.items >= _FEWEST_ITEMS
    ]
    with transaction.atomic():
        older = Campaign.objects.filter(pk=campaign.pk, weighed_changes__lte=changes)
        if not older.update(
            weights=weights if "ratings" in weights else {},
            crowd_accuracy=median(rates) if len(rates) >= _FEWEST_PEERS else None,
            weighed_at=timezone.now(),
            weighed_changes=changes,
        ):
            return
        campaign.agreements.all().delete()
        Agreement.objects.bulk_create(
            Agreement(campaign=campaign, round=number, **asdict(found))
            for number, found in figures.items()
            if found
        )
    for person in people:  # one at a time, so that nobody's vote waits for long
        fitted = confusions[person.pk]
        Annotator.objects.filter(pk=person.pk).update(
            confusions=fitted if len(fitted) > 1 else None
        )
    checks.retire_unfair(campaign.project)


def _read(campaign: Campaign) -> tuple[np.ndarray, np.ndarray]:
    """Ratings and picks, oldest first. Columns: unit, annotator, label, item, round."""
    votes = Vote.objects.filter(
        showing__campaign=campaign, showing__item__isnull=False, standing=Standing.COUNTED
    )
    showing = ("showing__item", "showing__edition", "showing__number", "showing__wrong")
    rows = votes.order_by("pk").values_list("annotator", "ratings", "best", *showing)
    ratings, picks = array("q"), array("q")
    for annotator, letters, best, item, edition, number, wrong in rows.iterator(5000):
        picks.extend(((item << 8) + number, annotator, best == 0, item, number))
        for position, letter in zip([-1, *wrong], letters, strict=False):
            ending = (((item << 8) + edition) << 20) + position + 1
            ratings.extend((ending, annotator, LETTERS.index(letter), item, number))
    return np.array(ratings).reshape(-1, 5), np.array(picks).reshape(-1, 5)


def _latest(table: np.ndarray) -> np.ndarray:
    """Someone who rates an ending in two showings counts once."""
    order = np.lexsort((table[:, 1], table[:, 0]))
    keys = table[order, :2]
    last = np.append((keys[1:] != keys[:-1]).any(1), True)
    return table.take(np.sort(order[last]), 0)


def _votes(table: np.ndarray, classes: int) -> tuple[aggregation.Votes, list[int]]:
    _, units = np.unique(table[:, 0], return_inverse=True)
    ids, workers = np.unique(table[:, 1], return_inverse=True)
    return aggregation.Votes(units, workers, table[:, 2], classes), ids.tolist()


def _agreement(table: np.ndarray) -> agreement.Agreement | None:
    table = _latest(table)
    votes, _ = _votes(table, len(LETTERS))
    items = np.empty(votes.items.max() + 1, int)
    items[votes.items] = table[:, 3]
    return agreement.measure(votes.counts(), items)
