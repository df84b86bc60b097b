"""From people's votes to a verdict on each ending and on the item."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

SHOWN_WRONG = 5
NEEDED_WRONG = 3


class Rating(StrEnum):
    LIKELY = "likely"
    UNLIKELY = "unlikely"
    GIBBERISH = "gibberish"


class Verdict(StrEnum):
    STANDS = "stands"
    PLAUSIBLE = "plausible"  # a wrong ending that people find right
    GIBBERISH = "gibberish"


class Outcome(StrEnum):
    APPROVED = "approved"
    REPLACE = "replace"
    BAD_TRUE_ENDING = "bad_true_ending"


@dataclass(frozen=True)
class Decision:
    outcome: Outcome
    endings: dict[int, Verdict]
    agreement: float  # the share of people whose best ending was the true one
    rating_agreement: float | None  # the share of pairs of ratings that match; None with one vote


def decide(true: int, ratings: Mapping[int, Sequence[str]], bests: Sequence[int]) -> Decision:
    """`ratings` covers each shown ending, earlier showings included; `bests` only this showing.

    A tie goes against the ending: a doubtful one is cheaper to replace than to publish.
    """
    picks = Counter(bests)
    preferred = picks[true] > len(bests) / 2
    verdicts = {}
    for ending, values in ratings.items():
        half = len(values) / 2
        if values.count(Rating.GIBBERISH) >= half:
            verdicts[ending] = Verdict.GIBBERISH
        elif ending != true and (
            values.count(Rating.LIKELY) >= half or (picks[ending] and not preferred)
        ):
            verdicts[ending] = Verdict.PLAUSIBLE
        else:
            verdicts[ending] = Verdict.STANDS
    standing = sum(v == Verdict.STANDS for ending, v in verdicts.items() if ending != true)
    if verdicts[true] == Verdict.GIBBERISH:
        outcome = Outcome.BAD_TRUE_ENDING
    elif preferred and standing >= NEEDED_WRONG:
        outcome = Outcome.APPROVED
    else:
        outcome = Outcome.REPLACE
    return Decision(outcome, verdicts, picks[true] / len(bests), _pair_agreement(ratings))


def _pair_agreement(ratings: Mapping[int, Sequence[str]]) -> float | None:
    pairs = sum(len(values) * (len(values) - 1) for values in ratings.values())
    matches = sum(n * (n - 1) for values in ratings.values() for n in Counter(values).values())
    return matches / pairs if pairs else None
