import csv
import io
import json
import random
from dataclasses import replace

import numpy as np
import pytest

from benchmarks import planting
from hellaswag import relatedness
from hellaswag.audit import aflite, flags
from hellaswag.audit.auditing import audit
from hellaswag.audit.features import Bag, cross
from hellaswag.audit.leakage import find_leakage
from hellaswag.audit.probes import probes_for
from hellaswag.audit.report import render_page
from hellaswag.discriminators.base import Question
from hellaswag.discriminators.catalogue import create
from hellaswag.errors import WorkbenchError
from hellaswag.stats import Estimate, four_way
from tests.support import texts
from tests.support.datasets import items, pairs, with_tell, with_true


@pytest.fixture(autouse=True)
def _fewer_classifiers(monkeypatch):
    monkeypatch.setattr(aflite, "CLASSIFIERS", 12)


def by_name(found):
    return {probe.name: probe for probe in found.probes}


def fired(found):
    return {probe.name for probe in found.probes if probe.flagged}


def test_the_label_as_premise_is_found_and_named_while_the_hypothesis_says_nothing():
    found = audit(planting.label_as_premise(pairs(300)))
    assert by_name(found)["premise-only"].accuracy.value == 1
    assert "hypothesis-only" not in fired(found)
    assert "The strongest, premise-only" in found.verdict()[1]
    assert not found.hard.any()


def test_a_code_split_between_the_sides_is_found_by_word_pairs_alone():
    found = audit(planting.split_code(pairs(900), 0))
    probe = by_name(found)["word-pairs"]
    assert min(probe.accuracy.value, probe.hard_solved.value) > 0.95
    assert fired(found).isdisjoint({"hypothesis-only", "premise-only", "shuffled-words"})
    named = {tuple(cue.words) for cue in found.cues[-1].by_z if cue.significant}
    assert named == {(a, b) for a in planting.LEFT_CODES for b in planting.RIGHT_CODES}


@pytest.mark.parametrize(
    ("name", "plant"),
    [
        ("endings-only", with_tell),
        ("length", lambda d: with_true(d, lambda _, text: f"{text} {text}")),
        ("overlap", lambda d: with_true(d, lambda example, _: example.context)),
        ("position", lambda d: d.having(replace(e, label=e.label // 2) for e in d.examples)),
        (
            "odd-one-out",
            lambda d: with_true(d, lambda e, _: " ".join(f"w{e.id}{c}" for c in "abcd")),
        ),
        (
            "context-only",
            lambda d: d.having(replace(e, context=f"{e.context} n{e.label}") for e in d.examples),
        ),
        (
            "ending-plus-one-word",
            lambda d: d.having(
                replace(
                    e,
                    opening=f"k{int(e.id) % 4}",
                    options=tuple(
                        f"{o} v{(int(e.id) + n - e.label) % 4}" for n, o in enumerate(e.options)
                    ),
                )
                for e in d.examples
            ),
        ),
    ],
)
def test_each_probe_finds_its_own_shortcut(name, plant):
    assert name in fired(audit(plant(items(300))))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "make", [items, pairs, lambda *args: pairs(*args, classes=("a", "b"), weights=(4, 1))]
)
def test_noise_raises_no_flag_and_is_never_called_clean(make, seed):
    found = audit(make(200, seed), seed=seed)
    assert (found.flagged, len(found.affected())) == (False, 0)
    assert not any(cue.significant for cues in found.cues for cue in cues.by_z)
    assert "clean" not in render_page(found.to_json()).lower()


def test_a_shortcut_that_turns_around_in_the_test_set_is_flagged_below_chance():
    test = with_tell(items(150, 1))
    test = test.having(replace(e, label=(e.label + 1) % 4) for e in test.examples)
    found = audit(with_tell(items(150)), test)
    assert (by_name(found)["endings-only"].direction, len(found.tested)) == ("below", 150)


def test_a_shortcut_is_found_among_few_sources_and_in_a_script_without_spaces():
    dataset = planting.label_as_premise(pairs(300))
    few = dataset.having(replace(e, source=str(int(e.id) % 12)) for e in dataset.examples)
    assert "premise-only" in fired(audit(few))

    def chinese(text):
        return "".join(chr(0x4E00 + sum(word.encode())) for word in text.split())

    planted = with_tell(items(150))
    assert "endings-only" in fired(
        audit(
            planted.having(
                replace(e, options=(*map(chinese, e.options),)) for e in planted.examples
            )
        )
    )


def test_a_flag_allows_for_the_number_of_probes():
    accuracy = Estimate(0.3, 0.27, 0.33, 1000)
    assert [flags.direction(accuracy, 0.25, 0.25, 3.0, n) for n in (1, 10)] == ["above", ""]


def test_a_high_score_on_too_few_items_is_unsettled_and_not_passed_over():
    found = audit(items(200))
    quiet = replace(found.probes[0], accuracy=Estimate(0.3, 0.2, 0.42, 60), z=1.0)
    high = replace(quiet, name="length", accuracy=Estimate(0.48, 0.36, 0.6, 60), z=2.6)
    flagged = replace(high, name="overlap", z=5.0, direction="above")
    found = replace(found, probes=[quiet, high, flagged])
    assert [probe["unsettled"] for probe in found.to_json()["probes"]] == [False, True, False]
    (line,) = (line for line in found.verdict() if line.startswith("Unsettled"))
    assert "length scores 48.0%" in line
    assert render_page(found.to_json()).count(">Unsettled<") == 1


def test_repeated_hypotheses_stay_together_so_that_memory_is_no_shortcut():
    rng, originals = random.Random(0), pairs(60)
    repeated = originals.having(
        replace(e, context=texts.sentence(rng)) for e in originals.examples for _ in range(8)
    )
    assert relatedness.group(repeated).max() + 1 == 60
    assert not audit(repeated).flagged


def test_no_probe_learns_from_a_source_of_the_test_set():
    train = items(120)
    found = audit(train, train.take(range(60)))
    assert (found.flagged, found.leaky) == (False, True)
    assert "60 training examples share a source" in found.notes[0]
    with pytest.raises(WorkbenchError, match="too little to train on: 0"):
        audit(train, train)


def test_the_hard_subset_and_predictability_tell_the_planted_items_from_the_rest():
    plain, shares = items(400), []
    mixed = plain.having([*with_tell(plain).examples[:200], *plain.examples[200:]])
    found = audit(mixed, report=lambda share, _: shares.append(share))
    assert min(int(example.id) for example in found.hard_subset().examples) >= 200
    assert found.predictability[:200].mean() > 0.95 > 0.4 > found.predictability[200:].mean()
    assert found.cues[0].by_z[0].words == found.cues[0].by_pmi[0].words == [texts.TELL]
    rows = list(csv.DictReader(io.StringIO(found.to_csv())))
    assert sum(int(row["hard"]) for row in rows) == found.to_json()["hard"] > 100
    assert shares == sorted(shares)
    assert json.dumps(found.to_json()) == json.dumps(audit(mixed).to_json())


def test_duplicates_sources_and_zero_shot_categories_are_traced_across_splits():
    long = " ".join(texts.WORDS)
    first, second, third, *rest = items(9, split="train", category="Seen").examples
    second, test = replace(second, context=long), items(2, 1, split="test").examples
    examples = [
        replace(first, split="test", context=first.context.upper()),
        replace(second, split="test", context=f"{long} again"),
        replace(test[0], source="s"),
        replace(test[1], category="Seen", zero_shot=True),
        *(first, second, replace(third, source="s"), *rest, rest[0]),
    ]
    assert [leak.count for leak in find_leakage(items(0).having(examples))] == [1] * 6


def test_too_few_sources_or_no_labels_are_refused_with_the_cause():
    with pytest.raises(WorkbenchError, match="100 examples from 1 source"):
        audit(items(100, source="one"))
    with pytest.raises(WorkbenchError, match="has no labels"):
        audit(items(100, label=None))
    with pytest.raises(WorkbenchError, match="cannot be mixed"):
        audit(items(100), pairs(100))


def test_the_report_keeps_text_as_text_and_needs_no_other_file():
    dataset = with_true(items(200), lambda _, text: f"<script src=x> {text}")
    page = render_page(json.loads(json.dumps(audit(replace(dataset, name="<b>")).to_json())))
    assert ("&lt;script" in page, "<svg" in page) == (True, True)
    assert not any(mark in page for mark in ("<script", "<b>", "<link", "http:", "https:"))


@pytest.mark.parametrize("seed", range(3))
def test_crossing_gives_exactly_the_pairs_of_each_row(seed):
    rng = random.Random(seed)
    left, right = ([rng.sample("abcdefg", rng.randint(0, 4)) for _ in range(20)] for _ in "lr")
    bags = Bag.of(left), Bag.of(right)
    crossed = cross(*bags)
    for row, held in enumerate(crossed.matrix.toarray()):
        found = {(bags[0].names[a], bags[1].names[b]) for a, b in crossed.names[held > 0]}
        assert found == {(a, b) for a in left[row] for b in right[row]}


def test_the_filter_can_take_up_word_pairs():
    questions = [
        Question(
            e.id, f"{e.context} k{n % 4}", [f"{o} v{(n + k) % 4}" for k, o in enumerate(e.options)]
        )
        for n, e in enumerate(items(400).examples)
    ]
    accuracies = []
    for name in ("ngrams", "word-pairs"):
        discriminator = create(name)
        discriminator.fit(questions[:300], 0)
        accuracies.append(np.mean([*map(four_way, discriminator.score(questions[300:]))]))
    assert accuracies[0] < 0.4 < 0.6 < accuracies[1]


def test_the_length_probes_remedy_sees_true_endings_that_are_all_about_as_long():
    rng = random.Random(0)

    def ending(letters):
        return " ".join("".join(rng.choices("abcdefgh", k=letters // 4)) for _ in range(4))

    questions = [
        Question(str(n), "Go.", [ending(48), *(ending(rng.randint(16, 110)) for _ in "abc")])
        for n in range(400)
    ]
    remedy = next(probe.remedy for probe in probes_for(items(1)) if probe.name == "length")
    accuracies = []
    for name in ("overlap", remedy):
        discriminator = create(name)
        discriminator.fit(questions[:300], 0)
        accuracies.append(np.mean([*map(four_way, discriminator.score(questions[300:]))]))
    assert accuracies[0] < 0.5 < 0.8 < accuracies[1]
