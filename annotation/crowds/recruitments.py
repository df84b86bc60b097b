"""Launching a recruitment, and steering it afterwards."""

import math
import secrets
from dataclasses import dataclass
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib.auth.models import User
from django.db import IntegrityError, transaction
from django.db.models import QuerySet

from annotation import people
from annotation.crowds import budgets
from annotation.crowds.catalogue import platform_of
from annotation.crowds.reconciling import hasten
from annotation.models import Action, Recruitment
from corpus.models import Project
from corpus.projects import lock_project
from hellaswag import money
from hellaswag.errors import WorkbenchError

State = Recruitment.State
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_ONE_AT_A_TIME = "Another paid crowd is running on these tasks. Pause or end that one first."


@dataclass(frozen=True)
class Quote:
    recruitment: Recruitment
    votes: int
    sittings: int
    balance: int

    @property
    def cost(self) -> int:
        return self.sittings * self.recruitment.place_cost

    @property
    def affordable(self) -> int:
        return self.recruitment.budget // self.recruitment.place_cost

    @property
    def hourly(self) -> int:
        return money.hourly(self.recruitment.reward, 60 * self.recruitment.minutes)

    @property
    def minimum(self) -> int:
        return money.MINIMUM_WAGE.get(self.recruitment.currency, 0)


def of_project(project: Project) -> QuerySet[Recruitment]:
    found = Recruitment.objects.filter(campaign__project=project)
    return found.select_related("campaign__project")


def quote(recruitment: Recruitment, votes: int) -> Quote:
    """Price an unsaved recruitment, by asking its platform. Raises if it could not be launched."""
    platform, campaign = platform_of(recruitment), recruitment.campaign
    is_local = urlsplit(platform.endpoint()).hostname in _LOOPBACK
    if not (is_local or settings.PUBLIC_URL.startswith("https://")):
        raise WorkbenchError("Workers need this site on HTTPS. The operator sets PUBLIC_URL.")
    tasks = recruitment.tasks or 0
    if tasks <= campaign.quiz_size:
        raise WorkbenchError(f"A sitting needs more tasks than the quiz's {campaign.quiz_size}.")
    price = platform.price()
    recruitment.currency, recruitment.fee = price.currency, price.fee
    recruitment.endpoint = platform.endpoint()
    # As if each worker came once. The last items in doubt take a sitting for each further vote.
    real = (tasks - campaign.quiz_size) * (1 - 1 / (campaign.check_every or math.inf))
    sittings = math.ceil(votes / real) + campaign.max_votes if votes else 0
    found = Quote(recruitment, votes, sittings, price.balance)
    if not found.affordable:
        cost = money.show(recruitment.place_cost, price.currency)
        raise WorkbenchError(f"The budget is less than one sitting, which costs {cost} with fees.")
    if platform.enforces_minimum_wage and found.hourly < found.minimum:
        least = money.share_of(found.minimum, recruitment.minutes, 60)
        raise WorkbenchError(
            f"That is {money.show(found.hourly, price.currency)} an hour, under the platform's "
            f"minimum. Pay at least {money.show(least, price.currency)} for a sitting."
        )
    return found


@transaction.atomic
def launch(recruitment: Recruitment, by: User) -> Recruitment:
    """A paid one must have been quoted. Launching the same `key` again changes nothing."""
    if lock_project(recruitment.campaign.project).simulated:
        raise WorkbenchError(people.SIMULATED)
    if same := Recruitment.objects.filter(key=recruitment.key).first():
        if (same.campaign_id, same.crowd) != (recruitment.campaign_id, recruitment.crowd):
            raise WorkbenchError("That key belongs to another crowd. Make a new one.")
        return same
    if recruitment.pays and not recruitment.currency:
        raise ValueError("A paid recruitment is quoted before it is launched.")
    recruitment.options["secret"] = secrets.token_hex()
    _save(recruitment)
    budget = money.show(recruitment.budget, recruitment.currency)
    record(recruitment, by, "launched", f"The budget is {budget}." if recruitment.pays else "")
    return recruitment


def _save(recruitment: Recruitment, *fields: str) -> None:
    try:
        with transaction.atomic():
            recruitment.save(update_fields=fields or None)
    except IntegrityError:
        raise WorkbenchError(_ONE_AT_A_TIME) from None


@transaction.atomic
def set_running(recruitment: Recruitment, running: bool, by: User) -> None:
    """In a pause, those at work finish and are paid."""
    recruitment = budgets.lock(recruitment)
    if recruitment.state not in (State.RUNNING, State.PAUSED):
        raise WorkbenchError("This crowd has been ended. Launch another.")
    recruitment.state, recruitment.notice = State.RUNNING if running else State.PAUSED, ""
    _save(recruitment, "state", "notice")
    record(recruitment, by, "resumed" if running else "paused")


@transaction.atomic
def end(recruitment: Recruitment, by: User) -> None:
    """A paid one goes on until everyone is paid. A link stops working at once."""
    recruitment = budgets.lock(recruitment)
    if recruitment.state in (State.RUNNING, State.PAUSED):
        recruitment.state = State.CLOSING if recruitment.pays else State.ENDED
        recruitment.notice = ""
        _save(recruitment, "state", "notice")
        record(recruitment, by, "ended")


@transaction.atomic
def set_budget(recruitment: Recruitment, budget: int, by: User) -> None:
    recruitment = budgets.lock(recruitment)
    committed = budgets.spending(recruitment).committed
    if budget < min(committed, recruitment.budget):
        raise WorkbenchError(
            f"{money.show(committed, recruitment.currency)} is spent or promised already. Pausing "
            "frees the places that nobody has taken."
        )
    recruitment.budget = budget
    _save(recruitment, "budget")
    record(recruitment, by, "set the budget of", f"To {money.show(budget, recruitment.currency)}.")


def record(recruitment: Recruitment, by: User, verb: str, note: str = "") -> None:
    """Note who did it, and have the platform told soon."""
    Action.objects.create(
        project_id=recruitment.campaign.project_id,
        user=by,
        verb=verb,
        recruitment=recruitment,
        note=note,
    )
    hasten(recruitment)
