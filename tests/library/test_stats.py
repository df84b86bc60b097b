import itertools
from statistics import fmean

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hellaswag import stats
from hellaswag.findings import Finding
from tests.support.properties import seeded


def test_scoring_everything_alike_is_chance():
    assert stats.four_way([1.0] * 6) == 0.25
    assert stats.pairwise(np.ones(6)) == 0.5


@seeded
@given(st.lists(st.integers(0, 3), min_size=4, max_size=8))
def test_four_way_is_the_mean_over_every_choice_of_three(scores):
    lineups = [(scores[0], *three) for three in itertools.combinations(scores[1:], 3)]
    plain = fmean((four[0] == max(four)) / four.count(max(four)) for four in lineups)
    assert stats.four_way(scores) == pytest.approx(plain)


def test_independent_items_get_wilsons_interval():
    estimate = stats.accuracy([1] * 25 + [0] * 75, [str(n) for n in range(100)])
    assert (estimate.low, estimate.high) == pytest.approx((0.1755, 0.3430), abs=1e-4)


def test_copies_of_a_source_do_not_narrow_the_interval():
    credits, sources = [1] * 5 + [0] * 15, [str(n) for n in range(20)]
    once, tenfold = stats.accuracy(credits, sources), stats.accuracy(credits * 10, sources * 10)
    assert (tenfold.low, tenfold.high) == pytest.approx((once.low, once.high))


def test_the_paired_interval_covers_the_true_difference():
    rng, sources = np.random.default_rng(0), [str(n) for n in range(40)]
    covered = 0
    for _ in range(500):
        draws = rng.random(40)
        difference = stats.paired_difference(1.0 * (draws < 0.4), 1.0 * (draws < 0.3), sources)
        covered += difference.low <= 0.1 <= difference.high
    assert 0.93 <= covered / 500 < 1


def test_agreement_on_a_few_items_is_not_certainty():
    assert stats.paired_difference([1, 0, 1], [1, 0, 1], "abc").high > 0.3


@pytest.mark.parametrize(
    ("filtered", "unfiltered", "reading"),
    [
        (0.35, 0.5, "Above"),
        (0.15, 0.5, "Below"),
        (0.26, 0.27, "Proves nothing"),
        (0.26, 0.5, "Not told"),
    ],
)
def test_a_judges_figures_are_read_with_care(filtered, unfiltered, reading):
    estimates = [stats.Estimate(v, v - 0.04, v + 0.04, 500) for v in (filtered, unfiltered)]
    assert Finding("judge", *estimates).reading.startswith(reading)
