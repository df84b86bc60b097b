"""Paying exactly once.

A payment is stored as `sending` before the platform is called. Whatever happens then, it is sent
again only after the platform has been asked and knows nothing of it, and only where repeating the
call cannot pay twice. Elsewhere it stays `unknown` until it turns up, or a person decides.
"""

from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from annotation.crowds import budgets
from annotation.crowds.base import Draft, Platform
from annotation.crowds.calls import RefusedError, UnavailableError, UnknownOutcomeError
from annotation.models import Payment, Sitting

State = Payment.State
OVER_BUDGET = "The budget has no room for it. Raise the budget."


def settling_time() -> timedelta:
    """After this, a call that got no reply is taken to be no longer under way."""
    return timedelta(seconds=settings.CROWD_SETTLE_SECONDS)


def doubted_until(payment: Payment) -> datetime:
    """A bonus takes minutes to show, so its absence means nothing before then."""
    return (payment.sent_at or timezone.now()) + 15 * settling_time()


def _payments(platform: Platform) -> QuerySet[Payment]:
    found = budgets.payments_of(platform.recruitment).order_by("pk")
    return found.select_related("sitting__annotator", "sitting__posting")


def _move(payment: Payment, **changes: Any) -> bool:
    """Unless someone else has moved it since it was read."""
    unmoved = Payment.objects.filter(pk=payment.pk, state=payment.state, sent_at=payment.sent_at)
    moved = bool(unmoved.update(**changes))
    vars(payment).update(changes if moved else {})
    return moved


def _mark_paid(payment: Payment) -> None:
    unpaid = Payment.objects.filter(pk=payment.pk).exclude(state=State.PAID)
    unpaid.update(state=State.PAID, paid_at=timezone.now(), problem="")


def look_into_doubts(platform: Platform) -> None:
    for payment in _payments(platform).filter(state__in=Payment.IN_DOUBT):
        asked_at = timezone.now()
        try:
            paid = platform.has_paid(payment)
        except (RefusedError, UnknownOutcomeError) as error:
            _move(payment, problem=str(error))
            continue
        if paid:
            _mark_paid(payment)
        elif platform.repeats_bonuses_safely or not payment.is_bonus:
            if payment.sent_at and asked_at >= payment.sent_at + settling_time():
                _move(payment, state=State.DUE)
        elif asked_at >= doubted_until(payment):
            _move(payment, state=State.UNKNOWN, problem="The platform does not list it.")


def send_due(platform: Platform) -> None:
    """One at a time, as Prolific asks. A sitting's bonuses go in order, to be told apart."""
    bonuses = Payment.objects.filter(sitting=OuterRef("sitting"), state__in=Payment.OPEN)
    ahead = bonuses.exclude(kind=Payment.Kind.REWARD).filter(pk__lt=OuterRef("pk"))
    due = _payments(platform).filter(state=State.DUE, due_at__lte=timezone.now())
    rewards = due.filter(kind=Payment.Kind.REWARD)
    for payment in [*rewards, *due.exclude(kind=Payment.Kind.REWARD).exclude(Exists(ahead))]:
        try:
            _send(platform, payment)
        except RefusedError as error:  # such as for want of funds, so it is tried again later
            _move(payment, problem=str(error), due_at=timezone.now() + 5 * settling_time())
        except UnknownOutcomeError as error:
            _move(payment, problem=str(error))


def _send(platform: Platform, payment: Payment) -> None:
    earlier_attempt = payment.sent_at
    if earlier_attempt and platform.has_paid(payment):
        _mark_paid(payment)
        return
    draft = platform.draft_bonus(payment) if payment.is_bonus else None
    if not _claim(platform, payment, draft):
        return
    try:
        if draft is None:
            platform.approve(payment.sitting)
        elif not platform.send_bonus(payment, draft):
            return
    except UnknownOutcomeError:
        _move(payment, state=State.UNKNOWN)
        raise
    except (RefusedError, UnavailableError):
        _move(payment, state=State.DUE, sent_at=earlier_attempt)
        raise
    _mark_paid(payment)


@transaction.atomic
def _claim(platform: Platform, payment: Payment, draft: Draft | None) -> bool:
    """A reward's money was set aside with its place. A bonus must fit beside all the places."""
    changes: dict[str, Any] = {"state": State.SENDING, "sent_at": timezone.now(), "problem": ""}
    if draft and not payment.sent_at:
        spending = budgets.spending(budgets.lock(platform.recruitment))
        if spending.places + spending.bonuses_sent + payment.amount + draft.fee > spending.budget:
            _move(payment, fee=draft.fee, problem=OVER_BUDGET)
            return False
        alike = payment.sitting.payments.filter(amount=payment.amount, state=State.PAID)
        ours = alike.exclude(kind=Payment.Kind.REWARD).count()  # some may be slow to show
        changes |= {"fee": draft.fee, "earlier": max(draft.earlier, ours)}
    return _move(payment, **changes)


def send_objections(platform: Platform) -> None:
    waiting = platform.recruitment.sittings.filter(
        status=Sitting.Status.SUBMITTED, objection_sent=False
    )
    for sitting in waiting.exclude(objection=""):
        unchanged = Sitting.objects.filter(pk=sitting.pk, objection=sitting.objection)
        reward = sitting.payments.filter(kind=Payment.Kind.REWARD, state=State.HELD)
        try:
            if unchanged.exists():
                platform.object_to(sitting)
        except (RefusedError, UnknownOutcomeError) as error:
            reward.update(problem=str(error))
        else:
            unchanged.update(objection_sent=True)
            reward.update(problem="")
