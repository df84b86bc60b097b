"""What a person decides about pay. Each is only stored here; reconciling tells the platform."""

from collections.abc import Iterator
from contextlib import contextmanager
from uuid import UUID

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from annotation import people
from annotation.crowds import budgets, earnings, payments
from annotation.crowds.catalogue import PLATFORMS
from annotation.crowds.recruitments import record
from annotation.crowds.restoring import MAY_BE_PAID, first_state
from annotation.models import Annotator, Payment, Recruitment, Sitting
from hellaswag import money
from hellaswag.errors import WorkbenchError

Kind, State, Status = Payment.Kind, Payment.State, Sitting.Status
LONGEST_REASON = 900  # MTurk takes 1,024 characters, and a bonus's reference is added


@contextmanager
def _deciding(sitting: Sitting, by: User, verb: str, note: str = "") -> Iterator[Sitting]:
    with transaction.atomic():
        recruitment = budgets.lock(sitting.recruitment)
        people.locked(Annotator.objects.all()).get(pk=sitting.annotator_id)
        yield recruitment.sittings.get(pk=sitting.pk)
        record(recruitment, by, verb, f"{str(sitting).capitalize()}. {note}".strip())


def pay_now(sitting: Sitting, by: User) -> None:
    """Without waiting for the review time, and in spite of any objection."""
    with _deciding(sitting, by, "paid work in") as sitting:
        unsent = sitting.payments.filter(state__in=Payment.UNSENT).exclude(problem=MAY_BE_PAID)
        rejected = sitting.objection == Sitting.Objection.REJECT and sitting.objection_sent
        if rejected or not unsent.update(state=State.DUE, due_at=timezone.now(), problem=""):
            raise WorkbenchError("This sitting has no pay that is waiting.")
        if sitting.status == Status.SUBMITTED:
            sitting.objection, sitting.objection_sent = "", False
            sitting.save(update_fields=["objection", "objection_sent"])


def object_to(sitting: Sitting, objection: str, reason: str, category: str, by: User) -> None:
    """Reject it, or ask the worker to return it. Once that is done, its votes no longer count."""
    platform, rejects = PLATFORMS[sitting.recruitment.crowd], objection == Sitting.Objection.REJECT
    if objection not in platform.objections:
        raise WorkbenchError("This platform cannot ask for a return.")
    _check_reason(reason, platform.shortest_rejection if rejects else 1)
    if rejects and platform.rejection_categories and category not in platform.rejection_categories:
        raise WorkbenchError("Choose the kind of fault.")
    verb = "rejected work in" if rejects else "asked a return in"
    with _deciding(sitting, by, verb, reason) as sitting:
        unsent = sitting.payments.filter(kind=Kind.REWARD, state__in=Payment.UNSENT, sent_at=None)
        if sitting.status != Status.SUBMITTED or not unsent.update(state=State.HELD, problem=""):
            raise WorkbenchError("Only submitted work that is not yet paid can be refused.")
        sitting.objection, sitting.reason, sitting.category = objection, reason, category
        sitting.objection_sent = False
        sitting.save(update_fields=["objection", "reason", "category", "objection_sent"])


def _check_reason(reason: str, shortest: int) -> None:
    if not shortest <= len(reason.strip()) <= LONGEST_REASON:
        raise WorkbenchError(
            f"Give the worker a reason of {shortest} to {LONGEST_REASON} characters. "
            f"This one has {len(reason.strip())}."
        )


def give_bonus(sitting: Sitting, amount: int, reason: str, token: UUID, by: User) -> None:
    """`token` comes with the form, so that sending it twice gives one bonus."""
    _check_reason(reason, 1)
    with transaction.atomic():
        recruitment = budgets.lock(sitting.recruitment)
        if not Payment.objects.filter(token=token).exists():
            budgets.require_room(recruitment, amount + earnings.fee_on(recruitment, amount))
            _add_bonus(recruitment, sitting.pk, Kind.BONUS, amount, reason, token=token)
            note = f"{money.show(amount, recruitment.currency)} for {sitting}."
            record(recruitment, by, "gave a bonus in", note)


@transaction.atomic
def top_up(recruitment: Recruitment, agreed: int, by: User) -> None:
    """Bring the finished sittings up to the minimum wage, if that costs the sum `agreed`."""
    recruitment = budgets.lock(recruitment)
    wage = budgets.wage(recruitment)
    if wage is None or not wage.top_up or wage.top_up != agreed:
        raise WorkbenchError("The top-up that is needed has changed. Look at it again.")
    fees = sum(earnings.fee_on(recruitment, amount) for amount in wage.shortfalls.values())
    budgets.require_room(recruitment, wage.top_up + fees)
    for pk, amount in sorted(wage.shortfalls.items()):
        reason = "The task took longer than we expected, so this tops up your pay."
        _add_bonus(recruitment, pk, Kind.TOP_UP, amount, reason)
    record(recruitment, by, "topped up", f"By {money.show(agreed, recruitment.currency)}.")


def _add_bonus(
    recruitment: Recruitment,
    sitting_id: int,
    kind: Payment.Kind,
    amount: int,
    reason: str,
    **extra: UUID,
) -> None:
    worker = people.locked(Annotator.objects.all()).get(sittings=sitting_id)
    sitting = recruitment.sittings.get(pk=sitting_id)
    if not worker.worker:
        raise WorkbenchError(f"The identity of {worker} has been erased, so they cannot be paid.")
    if sitting.status in (Status.CLAIMED, Status.LAPSED, Status.WORKING):
        raise WorkbenchError("A bonus needs a sitting that the platform knows to be over.")
    fee = earnings.fee_on(recruitment, amount)
    state = first_state(sitting) if kind == Kind.TOP_UP else {"state": State.DUE}
    sitting.payments.create(kind=kind, amount=amount, fee=fee, reason=reason, **state, **extra)
    ended = Recruitment.objects.filter(pk=recruitment.pk, state=Recruitment.State.ENDED)
    ended.update(state=Recruitment.State.CLOSING)


def cancel_bonus(payment: Payment, by: User) -> None:
    with _deciding(payment.sitting, by, "cancelled pay in", f"{str(payment).capitalize()}."):
        unsent = Payment.objects.filter(pk=payment.pk, state__in=Payment.UNSENT, sent_at=None)
        if not (payment.is_bonus and unsent.update(state=State.CANCELLED, problem="")):
            raise WorkbenchError("Only a bonus that has not been sent can be cancelled.")


def needs_a_person(payment: Payment) -> bool:
    """Whether only someone who reads the platform's own records can tell what became of it."""
    if (payment.state, payment.problem) == (State.HELD, MAY_BE_PAID):
        return True
    repeatable = PLATFORMS[payment.sitting.recruitment.crowd].repeats_bonuses_safely
    stuck = payment.state == State.UNKNOWN and payment.is_bonus and not repeatable
    return stuck and timezone.now() >= payments.doubted_until(payment)


def resolve(payment: Payment, was_paid: bool, by: User) -> None:
    """If it was not paid, the platform is asked once more, and it is then sent again."""
    note = f"{str(payment).capitalize()} was {'' if was_paid else 'not '}paid."
    with _deciding(payment.sitting, by, "settled a doubt in", note):
        payment.refresh_from_db()
        if not needs_a_person(payment):
            raise WorkbenchError("This payment is not in doubt, or may still turn up.")
        doubted = Payment.objects.filter(pk=payment.pk, state=payment.state)
        if was_paid:
            doubted.update(state=State.PAID, paid_at=timezone.now(), problem="")
        else:
            doubted.update(state=State.DUE, due_at=timezone.now(), problem="")
