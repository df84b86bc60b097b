"""What a sitting is owed, given what the platform says of it. The caller holds the annotator."""

from datetime import timedelta

from django.utils import timezone

from annotation.crowds.restoring import first_state
from annotation.models import Payment, Recruitment, Sitting
from hellaswag import money

Kind, State, Status = Payment.Kind, Payment.State, Sitting.Status


def fee_on(recruitment: Recruitment, amount: int) -> int:
    """At the rate of a reward's fee, until the platform names the exact one."""
    return money.share_of(amount, recruitment.fee, recruitment.reward)


def account_for(sitting: Sitting) -> None:
    recruitment, payments = sitting.recruitment, sitting.payments
    due_at = timezone.now() + timedelta(hours=recruitment.review_hours)
    if sitting.status in (Status.SUBMITTED, Status.APPROVED):
        doubt = _doubt(sitting)
        terms = {"amount": recruitment.reward, "fee": recruitment.fee, "due_at": due_at}
        standing = {"state": State.HELD if doubt else State.DUE, "problem": doubt}
        payments.get_or_create(kind=Kind.REWARD, defaults=terms | standing)
        # A returned submission can be revived on the platform, and then earns the whole reward.
        payments.filter(kind=Kind.REWARD, state=State.CANCELLED).update(state=State.HELD)
        unsent = payments.filter(kind=Kind.PARTIAL, state__in=Payment.UNSENT, sent_at=None)
        unsent.update(state=State.CANCELLED, problem="")
    if sitting.status == Status.APPROVED:
        reward = payments.filter(kind=Kind.REWARD).exclude(state=State.PAID)
        reward.update(state=State.PAID, paid_at=timezone.now(), problem="")
    elif sitting.status in (Status.REJECTED, Status.RETURNED):
        reward = payments.filter(kind=Kind.REWARD, state__in=Payment.OPEN)
        reward.update(state=State.CANCELLED, problem="")
    if sitting.status == Status.RETURNED and sitting.answered and not sitting.objection:
        tasks = recruitment.tasks or sitting.answered
        done = tasks if sitting.outcome == Sitting.Outcome.FINISHED else sitting.answered
        amount = money.share_of(recruitment.reward, min(done, tasks), tasks)
        terms = {"amount": amount, "fee": fee_on(recruitment, amount), "due_at": due_at}
        standing = first_state(sitting) | {"reason": "For the tasks that you completed."}
        payments.get_or_create(kind=Kind.PARTIAL, defaults=terms | standing)


def _doubt(sitting: Sitting) -> str:
    """Why a person should look before it is paid. Left alone, the platform pays it in the end."""
    if not sitting.outcome:
        return f"Submitted after {sitting.answered} of {sitting.recruitment.tasks} tasks."
    if sitting.outcome not in Sitting.EARNING:
        return "Submitted, although the worker was asked to return it."
    if sitting.payments.filter(kind=Kind.PARTIAL).exclude(sent_at=None).exists():
        return "Part of it has been paid already."
    skipped = sitting.annotator.leases.filter(skipped=True, created_at__gte=sitting.started_at)
    if sitting.outcome == Sitting.Outcome.NO_WORK and skipped.count() > sitting.answered:
        return f"The tasks ran out after {skipped.count()} skips and {sitting.answered} answers."
    screened = sitting.annotator.sittings.filter(outcome=Sitting.Outcome.SCREENED_OUT)
    again = screened.exclude(pk=sitting.pk).filter(payments__kind=Kind.REWARD).exists()
    if sitting.outcome == Sitting.Outcome.SCREENED_OUT and again:
        return "The worker has been screened out of another sitting too."
    return ""
