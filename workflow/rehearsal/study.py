"""A whole study with simulated workers, while the stand-in throttles, fails and loses replies."""

import time
import uuid
from collections.abc import Callable
from typing import Any

from django.contrib.auth.models import User

from annotation.crowds import budgets, decisions, recruitments
from annotation.crowds.reconciling import reconcile
from annotation.crowds.standins.prolific import ProlificStandIn
from annotation.crowds.standins.server import StandIn
from annotation.models import Campaign, Payment, Recruitment, Sitting, Standing, Vote
from hellaswag.errors import WorkbenchError
from workflow.recruiting import votes_needed
from workflow.rehearsal.workers import Habit, Worker

FAULT_RATE = 0.15
BONUS = 25
PATIENCE_SECONDS = 180
_HABITS = (Habit.CAREFUL, Habit.LEAVES, Habit.CAREFUL, Habit.DECLINES, Habit.RANDOM, Habit.CAREFUL)


def launch(campaign: Campaign, crowd: str, by: User, sittings: int = 100) -> Recruitment:
    """With a budget for that many sittings and their bonuses."""
    recruitment = Recruitment(
        campaign=campaign,
        crowd=crowd,
        title="Which ending comes next?",
        description="A rehearsal.",
        tasks=campaign.quiz_size + 8,
        minutes=6,
        reward=120,
        budget=200 * sittings + 100,
        at_once=4,
    )
    recruitments.quote(recruitment, votes_needed(campaign))
    return recruitments.launch(recruitment, by)


def run(
    recruitment: Recruitment,
    stand_in: StandIn,
    sittings: int,
    by: User,
    tend: Callable[[Recruitment], object] = reconcile,
) -> dict[str, Any]:
    """Up to `sittings` are finished, and each gets one bonus. The stand-in's ledger is returned."""
    stand_in.fault_rate = FAULT_RATE
    deadline, arrived = time.monotonic() + PATIENCE_SECONDS, 0
    while recruitment.state != Recruitment.State.ENDED:
        if time.monotonic() > deadline:
            raise WorkbenchError(
                f"The rehearsal did not end. {recruitment.problem} {stand_in.accounts()}"
            )
        tend(recruitment)
        recruitment.refresh_from_db()
        for _ in range(recruitment.at_once):
            if len(stand_in.finished) >= sittings or not _sit(stand_in, arrived):
                break
            arrived += 1
        if isinstance(stand_in, ProlificStandIn):
            stand_in.deliver()
        _act_as_admin(recruitment, stand_in, sittings, by)
        recruitment.refresh_from_db()  # a bonus reopens a crowd that had ended
        time.sleep(0.05)
    votes = Vote.objects.filter(sitting__recruitment=recruitment, showing__role="real")
    return stand_in.accounts() | {
        "crowd": recruitment.crowd,
        "simulated": True,
        "arrived": arrived,
        "votes": votes.filter(standing=Standing.COUNTED).count(),
        "bonuses": sum(entry.kind == "bonus" for entry in stand_in.ledger),
        "budget": recruitment.budget,
        "currency": recruitment.currency,
        "faults": stand_in.faults.total(),
    }


def _sit(stand_in: StandIn, number: int) -> bool:
    return Worker(f"simulated{number}", _HABITS[number % len(_HABITS)]).sit(stand_in)


def _act_as_admin(recruitment: Recruitment, stand_in: StandIn, sittings: int, by: User) -> None:
    approved = recruitment.sittings.filter(status=Sitting.Status.APPROVED)
    for sitting in approved.exclude(payments__kind=Payment.Kind.BONUS):
        if budgets.spending(recruitment).left >= 2 * BONUS:
            decisions.give_bonus(sitting, BONUS, "A rehearsed bonus.", uuid.uuid4(), by)
    for payment in budgets.payments_of(recruitment).filter(state=Payment.State.UNKNOWN):
        if decisions.needs_a_person(payment):  # who looks at the platform's own records
            paid = [(e.sitting, e.amount) for e in stand_in.ledger if e.kind == "bonus"]
            decisions.resolve(payment, (payment.sitting.remote_id, payment.amount) in paid, by)
    # Whoever has left is not waited for, as they would be until their time ran out.
    gone = recruitment.sittings.filter(status=Sitting.Status.CLAIMED)
    gone.exclude(outcome__in=Sitting.EARNING).update(started_at="2000-01-01T00:00Z")
    postings, campaign = recruitment.postings, recruitment.campaign
    unconfirmed = Vote.objects.filter(showing__campaign=campaign, standing=Standing.PROVISIONAL)
    idle = postings.exists() and not postings.filter(dormant=False).exists()
    is_done = not (campaign.slots.exists() or unconfirmed.exists())
    if len(stand_in.finished) >= sittings or is_done or (idle and _is_spent(recruitment)):
        recruitments.end(recruitment, by)


def _is_spent(recruitment: Recruitment) -> bool:
    free = max(1, *recruitment.postings.values_list("free", flat=True))
    return budgets.spending(recruitment).left < free * recruitment.place_cost
