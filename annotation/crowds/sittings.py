"""A sitting's life: arriving, and what follows from each thing that the platform says of it."""

import hashlib
from collections.abc import Mapping, Sequence
from datetime import datetime

from django.db import transaction
from django.utils import timezone

from annotation import people, slots, standings
from annotation.crowds import earnings
from annotation.crowds.base import Arrival, Submission
from annotation.crowds.catalogue import crowd_of
from annotation.models import Annotator, Posting, Recruitment, Sitting
from corpus.projects import lock_project
from hellaswag.errors import WorkbenchError

Status = Sitting.Status
CLAIMS_A_PLACE = 4
_UNVOUCHED = (Status.CLAIMED, Status.LAPSED)
# What a reading that has been overtaken might say, by what is already known.
_STALE = {
    Status.APPROVED: set(Status),
    Status.REJECTED: {Status.WORKING, Status.SUBMITTED},
    Status.SUBMITTED: {Status.WORKING},
    Status.RETURNED: {Status.WORKING},
}


def _digest(arrival: Arrival) -> str:
    # With the worker, since MTurk may give a returned assignment's id to the next one.
    parts = (arrival.posting, arrival.remote_id, arrival.worker)
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()


def arrive(recruitment: Recruitment, query: Mapping[str, str]) -> Sitting | None:
    """The visitor's sitting, new or resumed. None for someone who is only looking."""
    crowd = crowd_of(recruitment)
    if (arrival := crowd.read_arrival(query)) is None:
        return None
    known = recruitment.sittings.filter(digest=_digest(arrival)).first()
    if known and known.status != Status.LAPSED:
        return known
    if recruitment.state == Recruitment.State.ENDED:
        raise WorkbenchError("This study has ended.")
    posting = None
    if recruitment.pays:  # someone who has a place may take it up even in a pause
        posting = recruitment.postings.filter(remote_id=arrival.posting, dormant=False).first()
        if posting is None:
            raise WorkbenchError(
                "This task is not open. If you have just accepted it, reload in a minute."
            )
    status = Status.WORKING if crowd.vouches_for(arrival) else Status.CLAIMED
    with transaction.atomic():
        lock_project(recruitment.campaign.project)
        if known:  # they have accepted the same assignment again
            people.lock_for_many_votes(known.annotator)  # before the sitting, as a turn does
            lapsed = recruitment.sittings.filter(pk=known.pk, status=Status.LAPSED)
            if lapsed.update(started_at=timezone.now()):
                set_status(known, status)
            return recruitment.sittings.get(pk=known.pk)
        if not recruitment.pays:
            _require_a_place(recruitment)
        elif posting and status == Status.CLAIMED:
            _limit_claims(posting)
        return _open(recruitment, posting, arrival, status)


def _limit_claims(posting: Posting) -> None:
    """Forged addresses must not take up all the open work. A returned place leaves a claim too."""
    if posting.sittings.filter(status=Status.CLAIMED).count() >= CLAIMS_A_PLACE * posting.places:
        raise WorkbenchError("This task has too many visitors just now. Please return it.")


def _require_a_place(recruitment: Recruitment) -> None:
    places = recruitment.options.get("places")
    if recruitment.state != Recruitment.State.RUNNING:
        raise WorkbenchError("This study is paused. Please try again later.")
    if places and recruitment.sittings.exclude(outcome="no_consent").count() >= places:
        raise WorkbenchError("This study is full.")


def _open(
    recruitment: Recruitment, posting: Posting | None, arrival: Arrival, status: Status
) -> Sitting:
    annotator, _ = Annotator.objects.get_or_create(
        project_id=recruitment.campaign.project_id, crowd=recruitment.crowd, worker=arrival.worker
    )
    details = {"remote_id": arrival.remote_id, "submit_to": arrival.submit_to, "status": status}
    return recruitment.sittings.get_or_create(
        digest=_digest(arrival), defaults={"posting": posting, "annotator": annotator, **details}
    )[0]


def observe(posting: Posting, submissions: Sequence[Submission]) -> None:
    """Bring the posting's sittings into line with the platform's list."""
    recruitment = posting.recruitment
    known = {sitting.digest: sitting for sitting in posting.sittings.all()}
    for submission in submissions:
        arrival = Arrival(submission.worker, submission.remote_id, posting.remote_id)
        sitting = known.get(_digest(arrival))
        if sitting is None and submission.status not in (Status.WORKING, Status.RETURNED):
            with transaction.atomic():  # submitted with no visit here, and it may yet be paid
                lock_project(recruitment.campaign.project)
                sitting = _open(recruitment, posting, arrival, Status.CLAIMED)
        if sitting and sitting.status != submission.status:
            set_status(sitting, submission.status, submission.seconds)


def lapse(recruitment: Recruitment, started_before: datetime) -> None:
    """Give up on claims that the platform would have confirmed by now."""
    for sitting in recruitment.sittings.filter(
        status=Status.CLAIMED, started_at__lt=started_before
    ):
        set_status(sitting, Status.LAPSED)


@transaction.atomic
def set_status(sitting: Sitting, status: Status, seconds: float | None = None) -> None:
    annotator = people.lock_for_many_votes(sitting.annotator)
    sitting = Sitting.objects.select_related("recruitment").get(pk=sitting.pk)
    stale = status in _STALE.get(Status(sitting.status), ())
    if stale or status == sitting.status:
        return
    if status in _UNVOUCHED and sitting.status not in _UNVOUCHED:
        return
    before, sitting.status = sitting.standing, status
    sitting.seconds = seconds or sitting.seconds
    sitting.save(update_fields=["status", "seconds"])
    if status == Status.RETURNED and annotator.current:
        slots.release(annotator, annotator.current.showing_id)
    if sitting.standing != before:
        standings.restate(annotator, sitting)
    earnings.account_for(sitting)
