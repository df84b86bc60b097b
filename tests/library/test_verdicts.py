import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hellaswag.simulation import Profile, simulate_answer
from hellaswag.verdicts import LETTERS, UNFITTED, Ballot, Outcome, Rating, Verdict, decide
from tests.support.properties import seeded


def decided(votes, bests, weights=None, confusions=()):
    """Each vote has a letter for each ending, and ending 0 is the true one."""
    ballots = [
        Ballot(dict(enumerate(map(LETTERS.index, letters))), True, best, matrices)
        for letters, best, matrices in itertools.zip_longest(votes, bests, confusions)
    ]
    return decide(6, ballots, weights)


def skilled(accuracy):
    return {
        kind: np.where(np.eye(size), accuracy, (1 - accuracy) / (size - 1)).tolist()
        for kind, size in (("ratings", 3), ("picks", 2))
    }


def test_one_reliable_person_outweighs_two_who_guess():
    votes, bests = ["ullluu", "ullluu", "luuuuu"], [1, 2, 0]
    people = [skilled(0.5), skilled(0.5), skilled(0.95)]
    assert decided(votes, bests, UNFITTED, people).outcome == Outcome.APPROVED
    assert decided(votes, bests).outcome == Outcome.REPLACE


def test_agreement_gives_confidence_and_a_split_does_not():
    assert decided(["luuuuu"] * 2, [0, 0], UNFITTED).confidence > 0.9
    assert decided(["lllluu"] * 2, [1, 1], UNFITTED).confidence > 0.9
    assert decided(["lluuuu"] * 2, [0, 1], UNFITTED).confidence < 0.9


def test_a_prior_never_overrules_everyone_who_voted():
    decision = decided(["llguuu"], [0], UNFITTED | {"prior": [0.01, 0.98, 0.01]})
    assert decision.endings[1:4] == ["plausible", "gibberish", "stands"]


@pytest.mark.parametrize(
    ("votes", "bests", "outcome"),
    [
        (["luuuuu"], [0], Outcome.APPROVED),
        (["llguuu"], [0], Outcome.APPROVED),
        (["llgguu"], [0], Outcome.REPLACE),
        (["luuuuu"], [3], Outcome.REPLACE),
        (["luuuuu"] * 2, [0, 1], Outcome.REPLACE),
        (["luuuuu", "luuuuu", "gllllg"], [0, 0, 1], Outcome.APPROVED),
        (["guuuuu", "guuuuu", "luuuuu"], [1, 1, 0], Outcome.BAD_TRUE_ENDING),
        (["luuuuu", ""], [0, None], Outcome.FLAGGED),
        (["luuuuu", "luuuuu", ""], [0, 0, None], Outcome.APPROVED),
    ],
)
def test_outcomes(votes, bests, outcome):
    assert decided(votes, bests).outcome == outcome


def test_a_tie_goes_against_the_ending():
    decision = decided(["llguuu", "luuuuu"], [0, 0])
    assert [decision.endings[n] for n in (1, 2, 3)] == ["plausible", "gibberish", "stands"]


@seeded
@given(
    st.lists(
        st.tuples(st.text("lug", min_size=6, max_size=6), st.integers(0, 5)), min_size=1, max_size=5
    )
)
def test_approval_needs_a_majority_and_a_replacement_has_something_to_replace(ballots):
    decision = decided(*zip(*ballots, strict=True))
    standing = sum(decision.endings[n] == Verdict.STANDS for n in range(1, 6))
    if decision.outcome == Outcome.APPROVED:
        assert decision.agreement > 0.5
        assert standing >= 3
    elif decision.outcome == Outcome.REPLACE:
        assert standing < 5


@pytest.mark.parametrize(
    ("profile", "low", "high"),
    [
        ("careful", 0.8, 1),
        ("careless", 0.5, 0.8),
        ("random", 0.1, 0.25),
        ("always-first", 0.16, 0.17),
    ],
)
def test_simulated_annotators_differ_in_care(profile, low, high):
    rng, right = np.random.default_rng(0), 0
    for n in range(600):
        ratings, best, second = simulate_answer(
            Profile(profile), [f"{n} {i}" for i in range(6)], n % 6, rng
        )
        assert best != second
        assert ratings[best] != Rating.GIBBERISH
        right += best == n % 6
    assert low <= right / 600 <= high
