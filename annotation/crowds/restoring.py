"""After a restore, the platforms may have paid what the database no longer knows of."""

from django.db import transaction
from django.utils import timezone

from annotation.models import Payment, Recruitment

MAY_BE_PAID = "It may have been paid since the backup. Look at the platform's records first."
_NOTICE = (
    "The site was restored from a backup. Bonuses, top-ups and places that were added since then "
    "are not known here: compare with the platform before you resume or pay more."
)


@transaction.atomic
def hold_after_restore() -> int:
    """Rewards go on, since approving twice pays once. Returns how many crowds are unfinished."""
    unfinished = Recruitment.objects.filter(reward__gt=0).exclude(state=Recruitment.State.ENDED)
    unfinished.filter(state=Recruitment.State.RUNNING).update(state=Recruitment.State.PAUSED)
    bonuses = Payment.objects.filter(state=Payment.State.DUE).exclude(kind=Payment.Kind.REWARD)
    bonuses.update(state=Payment.State.HELD, problem=MAY_BE_PAID)
    return unfinished.update(restored_at=timezone.now(), notice=_NOTICE)
