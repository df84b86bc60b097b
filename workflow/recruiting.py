"""How many votes a campaign still needs, for the quote before a crowd is launched."""

import math

from django.db.models import Count

from annotation.models import Campaign, Standing, Vote
from corpus.models import State
from corpus.projects import count_states
from workflow.models import Loop

VOTES_AN_ITEM = 2.2  # a guess, for each of the fewest that a showing gets
FEWEST_DECIDED = 30


def votes_needed(campaign: Campaign) -> int:
    """By the project's own votes an item, once it has decided enough of them."""
    open_slots = campaign.slots.count()
    loop = Loop.objects.filter(campaign=campaign).first()
    if loop is None:
        return open_slots
    states = count_states(campaign.project)
    approved, decided = states[State.APPROVED], states[State.APPROVED] + states[State.DROPPED]
    each, kept = VOTES_AN_ITEM * campaign.min_votes, 0.8
    if decided >= FEWEST_DECIDED:
        votes = Vote.objects.filter(
            showing__campaign=campaign,
            showing__item__state__in=(State.APPROVED, State.DROPPED),
            standing=Standing.COUNTED,
        )
        each, kept = votes.aggregate(count=Count("pk"))["count"] / decided, approved / decided
    items: float = states[State.VALIDATING] + states[State.FILTERED]
    if loop.target is not None and kept:
        items = min(items, max(0, loop.target - approved) / kept)
    return max(open_slots, math.ceil(items * each))
