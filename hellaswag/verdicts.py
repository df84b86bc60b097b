"""From people's votes to a verdict on each ending and on the item."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from hellaswag.votes.aggregation import Matrix, Stopping, newcomer, posterior

SHOWN_WRONG = 5
NEEDED_WRONG = 3


class Rating(StrEnum):
    LIKELY = "likely"
    UNLIKELY = "unlikely"
    GIBBERISH = "gibberish"


LETTERS = "".join(rating[0] for rating in Rating)  # a rating's place here is its label
_LIKELY, _UNLIKELY, _GIBBERISH = range(3)


class Verdict(StrEnum):
    STANDS = "stands"
    PLAUSIBLE = "plausible"  # a wrong ending that people find right
    GIBBERISH = "gibberish"


class Outcome(StrEnum):
    APPROVED = "approved"
    REPLACE = "replace"
    BAD_TRUE_ENDING = "bad_true_ending"
    FLAGGED = "flagged"
    DROPPED = "dropped"  # by a reviewer
    MEASURED = "measured"  # for human accuracy, which decides nothing


@dataclass(frozen=True)
class Ballot:
    """One person's say. Endings go by rank, and the true one is 0."""

    ratings: Mapping[int, int]
    picked: bool  # False: they saw only an earlier showing, so only their ratings count
    best: int | None  # None with `picked`: they flagged the item instead
    confusions: Mapping[str, Matrix] | None = None  # for "ratings" and "picks"


# What a campaign knows before its first fit: the crowd's matrices, and the ratings' prior.
UNFITTED = {"ratings": newcomer(3).tolist(), "picks": newcomer(2).tolist(), "prior": [1, 1, 1]}


@dataclass(frozen=True)
class Decision:
    outcome: Outcome
    endings: list[Verdict]
    standing: list[int]  # ranks of the wrong endings that stand, those beyond doubt first
    confidence: float  # in the outcome
    agreement: float  # the share of people whose best ending was the true one


def decide(
    size: int,
    ballots: Sequence[Ballot],
    weights: Mapping[str, Any] | None,
    sure: float = Stopping.confidence,
) -> Decision:
    """With no `weights`, every vote counts alike. At least one ballot must have picked.

    A tie goes against the ending: a doubtful one is cheaper to replace than to publish.
    """
    picks = [ballot for ballot in ballots if ballot.picked]
    # An even prior, so that the answer key gives the true ending no head start.
    (_, preferred), prefers = _believe([(b, int(b.best == 0)) for b in picks], "picks", weights)
    verdicts, beliefs = [], []
    for rank in range(size):
        rated = [(ballot, ballot.ratings[rank]) for ballot in ballots if rank in ballot.ratings]
        belief, leaning = _believe(rated, "ratings", weights)
        beliefs.append(belief)
        rival = prefers[1] <= 0.5 and any(ballot.best == rank for ballot in picks)
        verdicts.append(_verdict(rank, leaning, rival) if rated else Verdict.STANDS)
    stands = [belief[_UNLIKELY] for belief in beliefs]
    standing = [rank for rank in range(1, size) if verdicts[rank] == Verdict.STANDS]
    standing.sort(key=lambda rank: stands[rank] < sure)
    flagged = sum(ballot.best is None for ballot in picks) / len(picks)
    sound = 1 - beliefs[0][_GIBBERISH]
    if flagged >= 0.5:
        outcome, confidence = Outcome.FLAGGED, flagged
    elif verdicts[0] == Verdict.GIBBERISH:
        outcome, confidence = Outcome.BAD_TRUE_ENDING, 1 - sound
    elif prefers[1] > 0.5 and len(standing) >= NEEDED_WRONG:
        weakest = min(stands[rank] for rank in standing[:NEEDED_WRONG])
        outcome, confidence = Outcome.APPROVED, min(preferred, sound, weakest)
    else:
        outcome, confidence = Outcome.REPLACE, 1 - preferred * _enough(stands[1:])
    agreement = sum(ballot.best == 0 for ballot in picks) / len(picks)
    return Decision(outcome, verdicts, standing, confidence, agreement)


def _believe(
    votes: Sequence[tuple[Ballot, int]], kind: str, weights: Mapping[str, Any] | None
) -> tuple[list[float], list[float]]:
    """The belief, and what to act on: a model may doubt unanimous people, but not overrule them."""
    classes = range(len(UNFITTED[kind]))
    labels = [label for _, label in votes] or list(classes)
    shares = [labels.count(label) / len(labels) for label in classes]
    if weights is None:
        return shares, shares
    prior = weights["prior"] if kind == "ratings" else [1, 1]
    belief = posterior(prior, (((b.confusions or weights)[kind], label) for b, label in votes))
    return belief, shares if 1 in shares else belief


def _verdict(rank: int, belief: Sequence[float], rival: bool) -> Verdict:
    if rank == 0:
        return Verdict.GIBBERISH if belief[_GIBBERISH] >= 0.5 else Verdict.STANDS
    if belief[_UNLIKELY] > 0.5:
        return Verdict.PLAUSIBLE if rival else Verdict.STANDS
    return Verdict.GIBBERISH if belief[_GIBBERISH] > belief[_LIKELY] else Verdict.PLAUSIBLE


def _enough(chances: Sequence[float]) -> float:
    """The chance that enough of the wrong endings stand."""
    exactly = [1.0]
    for chance in chances:
        pairs = zip([*exactly, 0.0], [0.0, *exactly], strict=True)
        exactly = [same * (1 - chance) + fewer * chance for same, fewer in pairs]
    return sum(exactly[NEEDED_WRONG:])
