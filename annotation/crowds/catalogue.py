"""Crowds by name."""

from annotation.crowds.base import Crowd, Platform
from annotation.crowds.links import ParticipantLink, TeamLink
from annotation.crowds.mturk import MTurk
from annotation.crowds.prolific import Prolific
from annotation.models import Recruitment
from hellaswag.errors import WorkbenchError

PLATFORMS: dict[str, type[Platform]] = {"prolific": Prolific, "mturk": MTurk}
_CROWDS: dict[str, type[Crowd]] = {**PLATFORMS, "link": ParticipantLink, "team": TeamLink}


def crowd_of(recruitment: Recruitment) -> Crowd:
    return _CROWDS[recruitment.crowd](recruitment)


def platform_of(recruitment: Recruitment) -> Platform:
    """Ready to be called."""
    kind, name = PLATFORMS[recruitment.crowd], recruitment.get_crowd_display()
    if missing := kind.missing_settings():
        raise WorkbenchError(f"{name} is not set up. The operator sets {', '.join(missing)}.")
    if recruitment.endpoint not in ("", kind.endpoint()):
        raise WorkbenchError(
            f"This crowd was launched on {recruitment.endpoint}, and the site now uses another "
            f"address for {name}. Set it back until the crowd has ended."
        )
    return kind(recruitment)
