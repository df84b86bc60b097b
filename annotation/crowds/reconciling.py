"""One pass over a paid recruitment, and the job and the chore that keep repeating it.

A pass may die at any point, or run beside another. Each change in it is a transaction of its own,
and the next pass starts again from what the database and the platform hold.
"""

from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import partial

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from annotation import leases
from annotation.crowds import budgets, erasing, payments, postings, sittings
from annotation.crowds.base import Platform
from annotation.crowds.calls import CrowdError, UnavailableError
from annotation.crowds.catalogue import platform_of
from annotation.models import Annotator, Payment, Recruitment, Sitting
from hellaswag.errors import WorkbenchError
from jobs import control
from jobs.models import ACTIVE, Job, Queue
from jobs.scheduler import for_each, periodic
from jobs.steps import Commit, Context, Next, job_kind

State = Recruitment.State


def reconcile(recruitment: Recruitment) -> None:
    """What goes wrong on the platform's side is stored as the recruitment's `problem`."""
    recruitment.refresh_from_db()
    row = Recruitment.objects.filter(pk=recruitment.pk)
    problems: list[str] = []
    try:
        _make_pass(platform_of(recruitment), problems)
    except WorkbenchError as error:
        problems.append(str(error))
    except Exception as error:
        row.update(problem=f"It failed with {type(error).__name__}. See the worker's log.")
        raise
    row.update(problem=" ".join(dict.fromkeys(problems)))
    if not problems:
        row.update(reconciled_at=timezone.now())
    recruitment.refresh_from_db()


def _make_pass(platform: Platform, problems: list[str]) -> None:
    def attempt(work: Callable[[], None]) -> bool:
        """One posting's trouble must not hold up the rest. An outage ends the pass."""
        try:
            work()
        except UnavailableError:
            raise
        except CrowdError as error:
            problems.append(str(error))
            return False
        return True

    recruitment, started = platform.recruitment, timezone.now()
    awake = recruitment.postings.filter(dormant=False).order_by("pk")
    surveys = [attempt(partial(postings.survey, platform, posting)) for posting in awake.all()]
    if all(surveys):
        allowed = timedelta(minutes=platform.allowed_minutes)
        sittings.lapse(recruitment, started - allowed - payments.settling_time())
    # Before the payments, which can take long: a pause should stop the spending at once.
    may_grow = all(surveys) and attempt(partial(_make_gate, platform))
    postings.plan(platform, may_grow=may_grow)
    for posting in awake.order_by("is_open", "pk"):
        attempt(partial(postings.align, platform, posting, may_grow=may_grow))
    for work in (payments.look_into_doubts, payments.send_objections, payments.send_due, _keep_out):
        attempt(partial(work, platform))
    if recruitment.state == State.CLOSING and _is_settled(recruitment):
        attempt(partial(_end, platform))


def _make_gate(platform: Platform) -> None:
    recruitment = platform.recruitment
    if not recruitment.gate and recruitment.state == State.RUNNING:
        recruitment.gate = platform.make_gate()
        recruitment.save(update_fields=["gate"])


def _keep_out(platform: Platform) -> None:
    """Those who may not work. Anyone who slips through is turned away on arrival."""
    recruitment = platform.recruitment
    if not recruitment.gate or recruitment.state != State.RUNNING:
        return
    confirmed = Sitting.objects.exclude(status__in=(Sitting.Status.CLAIMED, Sitting.Status.LAPSED))
    real = set(confirmed.filter(annotator__crowd=recruitment.crowd).values_list("annotator"))
    kept_out = set(recruitment.kept_out.values_list("pk", flat=True))
    workers = Annotator.objects.filter(
        project=recruitment.campaign.project_id, crowd=recruitment.crowd
    )
    for annotator in workers.exclude(worker=""):
        barred = (annotator.pk,) in real and leases.barred(annotator, recruitment.campaign)
        if barred != (annotator.pk in kept_out):
            platform.set_kept_out(annotator.worker, barred)
            (recruitment.kept_out.add if barred else recruitment.kept_out.remove)(annotator)


def _is_settled(recruitment: Recruitment) -> bool:
    return not (
        recruitment.postings.filter(dormant=False).exists()
        or recruitment.sittings.filter(status=Sitting.Status.CLAIMED).exists()
        or budgets.payments_of(recruitment).filter(state__in=Payment.OPEN).exists()
    )


def _end(platform: Platform) -> None:
    for posting in platform.recruitment.postings.all():
        platform.retire(posting)
    with transaction.atomic():
        recruitment = budgets.lock(platform.recruitment)
        if _is_settled(recruitment):
            recruitment.state = State.ENDED
            recruitment.save(update_fields=["state"])
            erasing.forget_digests(recruitment.sittings.all())


def hasten(recruitment: Recruitment) -> None:
    Recruitment.objects.filter(pk=recruitment.pk).update(due_at=timezone.now())


@job_kind("reconcile", "Reconcile with a crowd platform", Queue.CROWD)
def _reconcile_job(context: Context) -> Commit:
    reconcile(Recruitment.objects.get(pk=context.params["recruitment"]))
    return lambda: Next(done=True)


@periodic
def start_due_reconciliations() -> None:
    now = timezone.now()
    due = Recruitment.objects.filter(reward__gt=0, due_at__lte=now).exclude(state=State.ENDED)

    def start(pk: int) -> None:
        scope = f"recruitment:{pk}"
        with suppress(control.BusyError), transaction.atomic():
            Job.objects.filter(scope=scope).exclude(status__in=ACTIVE).delete()
            control.start("reconcile", scope, {"recruitment": pk}, 0, lock="crowd")
            due.filter(pk=pk).update(due_at=now + timedelta(seconds=settings.CROWD_POLL_SECONDS))

    for_each(due.values_list("pk", flat=True), start)
