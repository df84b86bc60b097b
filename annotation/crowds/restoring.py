"""After a restore, the platforms may have paid what the database no longer knows of."""

from typing import Any

from django.apps.registry import Apps
from django.utils import timezone

from annotation.models import Payment, Recruitment, Sitting

MAY_BE_PAID = "It may have been paid since the backup."
_HELD = {"state": Payment.State.HELD, "problem": MAY_BE_PAID}
_NOTICE = (
    "The site was restored from a backup. Bonuses, top-ups and places that were added since then "
    "are not known here: compare with the platform before you resume or pay more."
)


def hold_after_restore(apps: Apps) -> int:
    """Rewards go on, since approving twice pays once. Returns how many crowds are paid ones.

    `apps` has the models as the backup had them, so that this can share the restore's transaction.
    """
    apps.get_model("corpus.Project").objects.update(restored_at=timezone.now())
    due = apps.get_model("annotation.Payment").objects.filter(state=Payment.State.DUE)
    due.exclude(kind=Payment.Kind.REWARD).update(**_HELD)
    paid = apps.get_model("annotation.Recruitment").objects.filter(reward__gt=0)
    paid.filter(state=Recruitment.State.RUNNING).update(state=Recruitment.State.PAUSED)
    return int(paid.update(notice=_NOTICE))


def first_state(sitting: Sitting) -> dict[str, Any]:
    """Of a part payment or a top-up, which the product works out and might work out twice."""
    restored_at = sitting.recruitment.campaign.project.restored_at
    is_older = restored_at and sitting.started_at < restored_at
    return _HELD if is_older else {"state": Payment.State.DUE}
