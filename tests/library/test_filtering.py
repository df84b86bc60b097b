from dataclasses import replace
from statistics import fmean

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hellaswag.filtering.cases import Case, random_lineup
from hellaswag.filtering.in_memory import run_rounds
from hellaswag.filtering.judges import judge
from hellaswag.filtering.measuring import Marks
from hellaswag.filtering.panel import train_panel
from hellaswag.filtering.schedule import Schedule
from hellaswag.filtering.swaps import Plan, plan_swaps, swap
from hellaswag.presets import PAPER, PRESETS, QUICK
from hellaswag.screening import Prompt
from hellaswag.settings import Judge, Settings, Stage
from tests.support import texts
from tests.support.properties import seeded

PUBLISHED, JOINT = PAPER.filtering, QUICK.filtering


class Table:
    """A discriminator that looks scores up. The true ending scores 0."""

    def __init__(self, scores):
        self.scores, self.asked = scores, 0

    def score(self, questions):
        self.asked += sum(len(question.endings) for question in questions)
        return [
            np.array([0.0 if e == "true" else self.scores[int(e)] for e in q.endings])
            for q in questions
        ]


def case(size, key=0, **fields):
    return Case(
        key, "s", Prompt("Context.", "true"), [str(n) for n in range(size)], (0, 1, 2), **fields
    )


def swapped(tables, settings=JOINT, limit=2, seed=0, **fields):
    panel = {str(n): Table(scores) for n, scores in enumerate(tables)}
    return swap(panel, Plan(limit, tuple(panel)), [case(len(tables[0]), **fields)], settings, seed)[
        0
    ]


def marks(four_way, pairwise=0.6):
    return Marks(list("ab"), [four_way] * 2, [pairwise] * 2)


def test_the_detector_learns_what_the_chosen_endings_hide():
    """The chosen endings lack the pool's mark, and the barred one would teach its opposite."""
    rng = np.random.default_rng(0)
    mark = np.array([0, 0, 0, 0, *[1] * 6, -50])[:, None]
    cases = [
        case(
            10, key, barred=frozenset({9}), vectors={"fluency": mark + rng.normal(0, 0.2, (11, 8))}
        )
        for key in range(300)
    ]
    panel = train_panel(["detector"], range(200), lambda keys: (cases[k] for k in keys), JOINT, 0)
    scores = panel["detector"].score([c.question([3, 4, 5]) for c in cases[200:]])
    assert fmean(row.argmax() == 0 for row in scores) > 0.95


@pytest.mark.parametrize(("pairwise", "limit"), [(0.525, 0), (0.53, 1), (0.575, 1), (0.58, 2)])
def test_the_published_swap_limit_follows_pairwise_accuracy(pairwise, limit):
    assert plan_swaps({"transformer": marks(0.3, pairwise)}, PUBLISHED).limit == limit


@seeded
@given(
    st.lists(st.integers(-2, 2), min_size=3, max_size=12),
    st.integers(0, 2),
    st.sets(st.integers(3, 11)),
)
def test_the_published_rule_swaps_as_many_as_limit_easy_and_hard_allow(scores, limit, barred):
    change = swapped([scores], PUBLISHED, limit, barred=frozenset(barred))
    easy = {n for n in range(3) if scores[n] < 0}
    hard = {n for n in range(3, len(scores)) if scores[n] > 0} - barred
    wrong, reserves = set(change.case.wrong), change.case.reserves
    assert change.swaps == min(limit, len(easy), len(hard))
    assert len(wrong) == 3
    assert wrong - {0, 1, 2} <= hard
    assert {0, 1, 2} - wrong <= easy
    assert set(reserves) == set(range(len(scores))) - wrong - barred
    assert [scores[n] for n in reserves] == sorted((scores[n] for n in reserves), reverse=True)


def test_weighted_swaps_draw_in_proportion_to_the_exponential_of_the_logit():
    scores = [-1, 1, 1, 1, 1 + np.log(3)]
    picks = [4 in swapped([scores], PUBLISHED, 1, seed).case.wrong for seed in range(600)]
    assert fmean(picks) == pytest.approx(0.75, abs=0.05)


def test_a_swap_must_fool_every_discriminator_in_use():
    first, second = [-1, 1, 1, 1, -1, 1], [1, 1, 1, -1, 1, 1]
    assert swapped([first, second]).case.wrong == (5, 1, 2)
    assert swapped([first[:5], second[:5]]).swaps == 0


def test_a_solved_item_with_no_hard_candidate_makes_do_with_one_that_fools_its_solver():
    solver, other = [-1, -2, -1, 1, -1], [1, -1, -1, -1, 1]
    change = swapped([solver, other])
    assert (change.case.wrong, change.exhausted) == ((0, 3, 2), False)
    hopeless = swapped([[-1] * 5, other])
    assert (hopeless.swaps, hopeless.exhausted) == (0, True)


def test_the_costly_discriminator_scores_little_more_than_a_swap_needs():
    cheap, costly = Table([-1] * 3 + [1, -1] * 250), Table([-1] * 3 + [1] * 500)
    changes = swap(
        {"a": cheap, "b": costly},
        Plan(2, ("a", "b")),
        [case(503, key) for key in range(50)],
        JOINT,
        0,
    )
    assert {change.swaps for change in changes} == {2}
    assert costly.asked < cheap.asked < 50 * 15


def test_wrong_endings_of_one_item_are_unlike_each_other():
    alike = [f"The man slowly walks over to the {place}." for place in ("door", "car", "shop")]
    pool = [*alike, "Rain falls.", "A dog barks.", "She sings.", "Night comes.", "We eat."]
    started = random_lineup(Case(0, "s", Prompt("c", "t"), pool), 3, 0)
    assert sorted(n < 3 for n in started.wrong + started.reserves) == [False] * 5 + [True]
    assert random_lineup(Case(0, "s", Prompt("c", "t"), pool[:6]), 3, 0) is None


def test_a_discriminator_at_or_below_chance_rests():
    assert plan_swaps({"a": marks(0.2), "b": marks(0.4)}, JOINT).in_use == ("b",)
    assert plan_swaps({"a": marks(0.2), "b": marks(0.25)}, JOINT).limit == 0


def test_folds_take_turns_and_never_split_a_source():
    settings = replace(JOINT, stages=(Stage(("ngrams",), 9, 3),))
    sources = {key: f"s{key // 4}" for key in range(60)}
    schedule, held = Schedule(60), []
    for _ in range(3):
        training, held_out = schedule.split(sources, settings, 0)
        assert {sources[key] for key in training}.isdisjoint(sources[key] for key in held_out)
        held += held_out
        schedule.record({"ngrams": 0.5}, {}, settings)
    assert sorted(held) == list(range(60))


def test_an_item_is_set_aside_only_after_repeated_failures_and_within_the_cap():
    settings = replace(JOINT, stages=(Stage(("ngrams",), 9, 3, set_aside=0.2),))
    schedule = Schedule(10)
    assert schedule.record({"ngrams": 0.5}, {0: True, 1: True, 2: True, 3: True}, settings) == []
    assert schedule.record({"ngrams": 0.5}, {0: False, 1: True, 2: True, 3: True}, settings) == [
        1,
        2,
    ]


def test_filtering_removes_a_planted_shortcut_stops_there_and_does_not_overshoot():
    cases = texts.cases(600)
    rounds = list(
        run_rounds(cases, replace(JOINT, stages=(Stage(("overlap", "ngrams"), 80, 4, 0.1),)))
    )
    assert len(rounds) < 80
    assert rounds[0].before["ngrams"].value > 0.4
    kept = {case.key: case for case in rounds[-1].cases}
    sources = {key: case.source for key, case in kept.items()}
    filtered, unfiltered = (
        judge(Judge("tfidf"), sources, lambda keys: map(kept.get, keys), 0, filtered=filtered).value
        for filtered in (True, False)
    )
    assert 0.2 < filtered < 0.33 < 0.4 < unfiltered


def test_the_published_procedure_runs_all_its_rounds():
    settings = replace(PUBLISHED, stages=(Stage(("ngrams",), 25, 5),))
    rounds = list(run_rounds(texts.cases(200), settings))
    accuracies = [round_.before["ngrams"].value for round_ in rounds]
    assert (len(rounds), len(rounds[-1].cases), len(rounds[-1].cases[0].wrong)) == (25, 200, 5)
    assert fmean(accuracies[:5]) > fmean(accuracies[-5:]) + 0.1


@pytest.mark.parametrize("settings", PRESETS.values(), ids=PRESETS)
def test_settings_survive_json(settings):
    assert Settings.from_json(settings.to_json()) == settings
