"""Changing the standing of a sitting's votes, when the platform's word on it changes."""

from annotation import people, verdicts
from annotation.models import PLACED, Annotator, Role, Sitting, Standing, Vote
from annotation.showings import lock_showing
from annotation.votes import ask_for_review


def restate(annotator: Annotator, sitting: Sitting) -> None:
    """The caller holds the project and the annotator."""
    votes = list(sitting.votes.exclude(standing=Standing.SUPERSEDED).order_by("showing"))
    for vote in votes:
        showing = lock_showing(vote.showing_id)
        vote.refresh_from_db(fields=["standing"])  # a surplus vote may have been called up
        is_real = showing.role == Role.REAL
        after = _standing(vote, sitting, is_real)
        if after == Standing.COUNTED and annotator.excluded:
            after = Standing.EXCLUDED
        Vote.objects.filter(pk=vote.pk).update(standing=after)
        if sitting.standing == Standing.COUNTED and ask_for_review(
            showing, vote.flag, vote.comment
        ):
            showing.save(update_fields=["review"])
        if is_real and (vote.standing in PLACED or not showing.outcome):
            verdicts.reconsider_votes_on(showing)
    annotator.changes += len(votes)
    people.tally_again(annotator)
    annotator.save(update_fields=["changes", *people.TALLY_FIELDS])


def _standing(vote: Vote, sitting: Sitting, is_real: bool) -> Standing:
    """A vote that has no place gets none back here. Reconsidering calls it up if one is open."""
    if sitting.standing == Standing.VOID or not is_real or vote.standing == Standing.PROVISIONAL:
        return sitting.standing
    return Standing.SURPLUS
