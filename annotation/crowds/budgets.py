"""Where a recruitment's money stands, and what it pays by the hour."""

import math
from dataclasses import dataclass
from statistics import median
from typing import Any

from django.db.models import F, OuterRef, Q, QuerySet, Subquery, Sum
from django.db.models.functions import Coalesce

from annotation.models import Payment, Recruitment, Sitting
from hellaswag import money
from hellaswag.errors import WorkbenchError

FEWEST_TIMED = 3
_COST = F("amount") + F("fee")


def lock(recruitment: Recruitment) -> Recruitment:
    """A fresh copy. Whatever commits money holds this lock, and takes it before any annotator's."""
    return Recruitment.objects.select_for_update(no_key=True).get(pk=recruitment.pk)


def payments_of(recruitment: Recruitment) -> QuerySet[Payment]:
    return Payment.objects.filter(sitting__recruitment=recruitment)


@dataclass(frozen=True)
class Spending:
    """All with fees."""

    budget: int
    paid: int
    owed: int  # for work that is done, including payments whose fate is unknown
    places: int  # every place that has cost a reward, or still may
    bonuses: int  # paid or owed
    bonuses_sent: int

    @property
    def committed(self) -> int:
        return self.places + self.bonuses

    @property
    def open_work(self) -> int:
        """Set aside for people at work, and for places on offer."""
        return max(0, self.committed - self.paid - self.owed)

    @property
    def left(self) -> int:
        return self.budget - self.committed


def spending(recruitment: Recruitment) -> Spending:
    is_bonus = ~Q(kind=Payment.Kind.REWARD)
    paid, owed = Q(state=Payment.State.PAID), Q(state__in=Payment.OPEN)
    sums = payments_of(recruitment).aggregate(
        paid=Sum(_COST, filter=paid, default=0),
        owed=Sum(_COST, filter=owed, default=0),
        bonuses=Sum(_COST, filter=is_bonus & (paid | owed), default=0),
        bonuses_sent=Sum(_COST, filter=is_bonus & (paid | ~Q(sent_at=None)), default=0),
    )
    held = recruitment.postings.aggregate(held=Sum("held", default=0))["held"]
    return Spending(recruitment.budget, places=held * recruitment.place_cost, **sums)


def with_paid(recruitments: QuerySet[Recruitment]) -> QuerySet[Any]:
    """Each with its `Spending.paid`, in the same query."""
    paid = Payment.objects.filter(sitting__recruitment=OuterRef("pk"), state=Payment.State.PAID)
    total = paid.values("sitting__recruitment").annotate(total=Sum(_COST)).values("total")
    return recruitments.annotate(paid=Coalesce(Subquery(total), 0))


def require_room(recruitment: Recruitment, cost: int) -> None:
    if (short := cost - spending(recruitment).left) > 0:
        raise WorkbenchError(
            f"That costs {money.show(cost, recruitment.currency)} with fees. Raise the budget by "
            f"{money.show(short, recruitment.currency)} first."
        )


@dataclass(frozen=True)
class Wage:
    """By the median time of the finished sittings, which is how Prolific judges a study."""

    sittings: int
    seconds: float
    hourly: int  # with the top-ups that every one of them has had
    minimum: int
    shortfalls: dict[int, int]  # by sitting: the top-up that would bring it to the minimum

    @property
    def minutes(self) -> float:
        return self.seconds / 60

    @property
    def top_up(self) -> int:
        return sum(self.shortfalls.values())


def wage(recruitment: Recruitment) -> Wage | None:
    """None until enough sittings are finished to go by."""
    topped = Q(payments__kind=Payment.Kind.TOP_UP) & ~Q(payments__state=Payment.State.CANCELLED)
    finished = recruitment.sittings.filter(
        outcome=Sitting.Outcome.FINISHED,
        status__in=(Sitting.Status.SUBMITTED, Sitting.Status.APPROVED),
    ).exclude(status=Sitting.Status.SUBMITTED, objection__in=Sitting.Objection.values)
    rows = list(
        finished.values_list("pk", "seconds", "annotator__worker").annotate(
            top_ups=Sum("payments__amount", filter=topped, default=0)
        )
    )
    running = recruitment.state == Recruitment.State.RUNNING
    if len(rows) < (FEWEST_TIMED if running else 1):
        return None
    seconds = median(row[1] or 0 for row in rows)
    minimum = money.MINIMUM_WAGE.get(recruitment.currency, 0)
    fair = math.ceil(minimum * seconds / 3600)
    # Someone who has been erased cannot be paid, and must not hold up the others' top-up.
    pay = {pk: recruitment.reward + top_ups for pk, _, worker, top_ups in rows if worker}
    shortfalls = {pk: fair - amount for pk, amount in pay.items() if amount < fair}
    hourly = money.hourly(min(pay.values(), default=recruitment.reward), seconds)
    return Wage(len(rows), seconds, hourly, minimum, shortfalls)
