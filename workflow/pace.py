"""How fast validation goes, and what it has cost."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import F, Sum
from django.utils import timezone

from annotation.models import PLACED, Campaign, Payment, Role, Vote
from hellaswag import money

WINDOW, SHORTEST_WINDOW = timedelta(hours=1), timedelta(minutes=5)
LATEST, FEWEST = 2000, 10  # votes


@dataclass(frozen=True)
class Pace:
    votes_an_hour: int
    done_at: datetime | None  # if it goes on like this
    spent: list[str]  # with fees, in each currency


def pace(campaign: Campaign, votes_needed: int | None) -> Pace:
    now = timezone.now()
    # From the site's latest votes, since nothing indexes them by time.
    latest = Vote.objects.order_by("-pk").values("pk")[:LATEST]
    ours = Vote.objects.filter(pk__in=latest, showing__campaign=campaign, showing__role=Role.REAL)
    recent = ours.filter(standing__in=PLACED, created_at__gte=now - WINDOW)
    times = list(recent.values_list("created_at", flat=True))
    rate = len(times) * (WINDOW / max(SHORTEST_WINDOW, now - min(times, default=now)))
    needed = votes_needed if len(times) >= FEWEST else 0
    paid = Payment.objects.filter(
        sitting__recruitment__campaign__project=campaign.project_id, state=Payment.State.PAID
    )
    sums = paid.values_list("sitting__recruitment__currency").annotate(
        cost=Sum(F("amount") + F("fee"))
    )
    spent = [money.show(cost, currency) for currency, cost in sums]
    return Pace(round(rate), now + WINDOW * needed / rate if needed else None, spent)
