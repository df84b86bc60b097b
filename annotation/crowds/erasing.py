"""Erasing who a worker is, while their votes and the accounts stay."""

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import CharField, Q, QuerySet
from django.db.models.functions import Cast

from annotation import people
from annotation.models import Action, Annotator, Payment, Recruitment, Sitting
from hellaswag.errors import WorkbenchError


@transaction.atomic
def erase(annotator: Annotator, by: User) -> None:
    annotator = people.lock_for_many_votes(annotator)
    if not annotator.crowd:
        raise WorkbenchError(f"{annotator} did not come from a crowd, and has no such identity.")
    sittings = annotator.sittings.all()
    payments = Payment.objects.filter(sitting__in=sittings)
    unsettled = (Sitting.Status.CLAIMED, Sitting.Status.WORKING, Sitting.Status.SUBMITTED)
    at_work = sittings.filter(status__in=unsettled).exclude(posting=None)
    if at_work.exists() or payments.filter(state__in=Payment.OPEN).exists():
        raise WorkbenchError(
            f"{annotator} has work or pay that is still open, and could not be paid afterwards."
        )
    Annotator.objects.filter(pk=annotator.pk).update(worker="")
    sittings.update(remote_id="")
    sittings.filter(posting=None, outcome="").update(outcome=Sitting.Outcome.TURNED_AWAY)
    payments.update(problem="")  # a platform's message may name them
    forget_digests(sittings.filter(Q(posting=None) | Q(recruitment__state=Recruitment.State.ENDED)))
    Action.objects.create(
        project_id=annotator.project_id, user=by, verb="erased the id of", annotator=annotator
    )


def forget_digests(sittings: QuerySet[Sitting]) -> None:
    """Of erased workers. While a platform is polled, a digest keeps them from being added again."""
    sittings.filter(annotator__worker="").update(digest=Cast("pk", CharField()))
