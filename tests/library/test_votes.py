import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hellaswag.errors import FormatError
from hellaswag.formats.votes import read_votes
from hellaswag.off_topic import off_topic_endings
from hellaswag.screening import Prompt
from hellaswag.votes import agreement, reliability
from hellaswag.votes.aggregation import Stopping, Votes, aggregate, fit, posterior
from tests.support.properties import seeded


def crowd(seed, items=400, classes=3, each=7):
    """A third of the workers guess. Returns the votes, shuffled, and the right labels."""
    rng = np.random.default_rng(seed)
    truth, skills = rng.integers(classes, size=items), np.resize([0.85, 0.6, 0.0], 18)
    units = np.repeat(np.arange(items), each)
    workers = np.concatenate([rng.choice(18, each, replace=False) for _ in truth])
    knows = rng.random(len(units)) < skills[workers]
    labels = np.where(knows, truth[units], rng.integers(classes, size=len(units)))
    order = rng.permutation(len(units))
    return Votes(units[order], workers[order], labels[order], classes), truth


def test_weighing_beats_the_majority_and_stopping_saves_votes():
    votes, truth = crowd(0)
    weighed, counted = aggregate(votes), aggregate(votes, majority=True)
    stopped = aggregate(votes, stopping=Stopping())
    accuracy = [np.mean(found.labels == truth) for found in (counted, stopped, weighed)]
    assert accuracy == sorted(accuracy)
    assert accuracy[2] > accuracy[0] + 0.03
    assert stopped.votes.mean() < 5
    assert stopped.confidences.mean() == pytest.approx(accuracy[1], abs=0.04)


def test_stored_matrices_give_nearly_the_fits_own_posteriors():
    votes, _ = crowd(1)
    fitted = fit(votes)
    live = [
        posterior(fitted.prior, zip(fitted.confusions[own.workers], own.labels, strict=True))
        for own in (votes.where(votes.items == item) for item in range(400))
    ]
    assert np.abs(live - fitted.posteriors).mean() < 0.005


@pytest.mark.parametrize("seed", range(3))
def test_votes_that_a_replay_does_not_ask_for_influence_nothing(seed):
    votes, _ = crowd(seed, items=100)
    first = aggregate(votes, stopping=Stopping())
    unused = votes.turns() >= first.votes[votes.items]
    assert unused.sum() > 100
    altered = Votes(
        votes.items, np.where(unused, 99, votes.workers), np.where(unused, 3, votes.labels), 4
    )
    second = aggregate(altered, stopping=Stopping())
    assert np.array_equal(first.votes, second.votes)
    assert np.array_equal(first.confidences, second.confidences)


@seeded
@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 3), st.integers(0, 2)), min_size=1))
def test_any_votes_give_a_label_that_someone_gave_with_a_proper_confidence(rows):
    items, workers, labels = np.array(rows).T
    votes = Votes(np.unique(items, return_inverse=True)[1], workers, labels, 3)
    found = aggregate(votes, stopping=Stopping())
    assert set(found.labels) <= set(labels)
    assert ((found.confidences > 0.33) & (found.confidences <= 1)).all()
    assert (found.votes <= np.minimum(7, np.bincount(votes.items))).all()


def test_krippendorffs_own_example():
    coders = ("123321412...", "1233224125.3", ".3332342251.", "12332441251.")
    counts = np.array(
        [[unit.count(value) for value in "12345"] for unit in zip(*coders, strict=True)]
    )
    found = agreement.measure(counts)
    assert (found.alpha, found.units) == (pytest.approx(0.743421), 11)
    assert found.alpha_low < found.alpha < found.alpha_high


def test_fleisss_textbook_example():
    rows = "0000e 02642 00356 03920 22811 77000 32630 25322 65210 02237"
    found = agreement.measure(np.array([[int(n, 16) for n in row] for row in rows.split()]))
    assert (found.pairwise, found.kappa) == pytest.approx((0.378022, 0.209931), abs=1e-6)


def test_agreement_is_undefined_without_pairs_or_variety():
    assert agreement.measure(np.array([[1, 0], [0, 1]])) is None
    assert agreement.measure(np.array([[2, 0], [3, 0]])).alpha is None


def test_copies_within_a_group_do_not_narrow_alphas_interval():
    counts = np.repeat(crowd(0, items=30)[0].counts(), 6, 0)
    apart, grouped = agreement.measure(counts), agreement.measure(counts, np.arange(180) // 6)
    assert grouped.alpha_high - grouped.alpha_low > 2 * (apart.alpha_high - apart.alpha_low)


def tally(right, wrong, seconds=60, ratings="luuuuu"):
    endings = ["a", "b", "c", "d", "e", "longest"]
    answers = [(n % 5, n % 5 if n < right else (n + 1) % 5) for n in range(right + wrong)]
    observed = (
        reliability.observe("c", endings, true, best, ratings, seconds, check=False)
        for true, best in answers
    )
    return sum(observed, reliability.Tally())


def test_a_few_misses_condemn_nobody_and_many_do():
    assert reliability.carelessness(reliability.Tally()) == pytest.approx(0.25, abs=0.05)
    assert reliability.carelessness(tally(5, 4), 0.85) < 0.25
    assert not reliability.is_flagged(3, reliability.carelessness(tally(0, 3), 0.85))
    assert reliability.carelessness(tally(4, 16), 0.85) > 0.99


def test_hard_items_are_not_held_against_someone_who_does_as_well_as_the_crowd():
    assert (
        reliability.carelessness(tally(16, 24), 0.45)
        < 0.05
        < reliability.carelessness(tally(16, 24), 0.95)
    )


def test_haste_and_flat_ratings_add_suspicion_but_do_not_outweigh_good_answers():
    usual = reliability.carelessness(tally(5, 5))
    assert reliability.carelessness(tally(5, 5, seconds=0.1)) > 2 * usual
    assert reliability.carelessness(tally(5, 5, ratings="uuuuuu")) > 0.9
    assert reliability.carelessness(tally(19, 1, seconds=0.1)) < 0.1


def test_off_topic_endings_come_from_other_topics_and_reveal_no_answer():
    corpus = [
        Prompt("He tunes a violin.", "He plays it.", "Music"),
        Prompt("A drummer sits down.", "Sticks fly.", "Music"),
        Prompt("Her violin floats away.", "Fish stare.", "Sea"),
        Prompt("Fish stare.", "A crab hides.", "Sea"),
        Prompt("Snow falls. Skiers queue.", "Lifts stop.", "Snow"),
    ]
    answers, rng = [prompt.true_ending for prompt in corpus], np.random.default_rng(0)
    found = off_topic_endings(corpus[:1], [(p, "Wrong.") for p in corpus], answers, 1, rng)
    assert list(found) == [["He plays it.", "Skiers queue."]]


def test_part_of_a_sentence_is_matched_by_another_items_wrong_ending():
    first, second = Prompt("A man sits. he", "reads."), Prompt("Snow falls. a girl", "skis.")
    corpus, rng = [(first, "flies."), (second, "digs a hole.")], np.random.default_rng(0)
    assert list(off_topic_endings([first], corpus, [], 1, rng)) == [["reads.", "digs a hole."]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("item,label\n1,a\n", "'item', 'worker' and 'label'"),
        ("item,worker,label\n", "holds no votes"),
        ("item,worker,label\n1,w,NaN\n", "marks a missing value"),
        ("item,worker,label\n1,w,a\n2,,a\n", "Line 3: 'worker' is empty"),
        ('{"item": 1, "worker": 2, "label": []}', "must be text, not"),
    ],
)
def test_a_bad_file_of_votes_is_refused_with_its_cause(tmp_path, content, message):
    (tmp_path / "v.csv").write_text(content)
    with pytest.raises(FormatError, match=message):
        read_votes(tmp_path / "v.csv")


def test_a_repeated_vote_counts_once_and_is_reported(tmp_path):
    (tmp_path / "v.csv").write_text("Label;Worker;Item\nb;w;9\na;w;9.0\na;w;1\n")
    notes = []
    file = read_votes(tmp_path / "v.csv", note=notes.append)
    assert (file.items, [file.labels[n] for n in file.votes.labels]) == (["9", "1"], ["b", "a"])
    assert notes[0].startswith("1 votes repeat")
