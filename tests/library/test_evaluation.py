import csv
import io
from dataclasses import replace

import numpy as np
import pytest

from hellaswag.datasets import Dataset, Example
from hellaswag.errors import WorkbenchError
from hellaswag.evaluation import evaluating
from hellaswag.evaluation.baselines import Baseline
from hellaswag.evaluation.kinship import is_related
from hellaswag.evaluation.prompts import requests_for
from hellaswag.evaluation.scores import Evaluation
from hellaswag.evaluation.tables import Entry, results_table
from hellaswag.presets import QUICK, customise
from tests.support.datasets import items, pairs


def test_a_query_is_cleaned_as_the_harness_cleans_it():
    endings = ("[substeps] Wait.", "Go  on [title] Stop.")
    example = Example("1", "[header] Tea [title] Boil it.", endings, 0, "", "the KETTLE", "Food")
    answers = [" Wait.", "Go on. Stop."]
    assert requests_for(Dataset("", [example])) == [("Food: Tea. Boil it. The kettle", answers)]
    assert requests_for(Dataset("", [example]), with_context=False) == [("", answers)]
    assert requests_for(pairs(1))[0][1] == ["False", "True", "Neither"]
    assert requests_for(pairs(1, classes=("entails", "neutral")))[0][1] == ["True", "False"]


def sliced_release():
    parts = [
        items(20, 0, split="train"),
        items(20, 1, split="validation", zero_shot=False, domain="a"),
        items(20, 2, split="test", zero_shot=False, domain="a"),
        items(10, 3, split="test", zero_shot=True, domain="b"),
    ]
    return parts[0].having(example for part in parts for example in part.examples)


def test_predictions_are_scored_on_the_test_split_by_slice():
    asked = evaluating.to_predict(sliced_release())
    answers = [(e.label + bool(e.zero_shot)) % 4 for e in asked.examples]
    scored = evaluating.from_predictions(sliced_release(), answers, "mine")
    found = scored.to_json()
    assert {row["slice"]: row["acc"]["value"] for row in found["slices"]} == pytest.approx(
        {"overall": 2 / 3, "in-domain": 1, "zero-shot": 0, "a": 1, "b": 0}
    )
    assert [content["prediction"] for _, content in scored.misses()] == answers[20:]


def test_a_model_that_scores_everything_alike_gets_chance_and_misses_all():
    dataset = items(8, label=0)
    scored = Evaluation("flat", dataset, {"acc": np.zeros((8, 4))})
    assert (scored.accuracy().value, len(list(scored.misses()))) == (0.25, 8)


def test_a_baseline_never_trains_on_a_source_that_it_is_tested_on(monkeypatch):
    def spy(baseline, train, tests, seed, progress):
        sources = {example.source for example in train.examples}
        assert all(sources.isdisjoint(e.source for e in test.examples) for test in tests)
        return [np.zeros((len(test), 4)) for test in tests]

    monkeypatch.setattr(evaluating, "train_and_score", spy)
    first, second = (
        d.having(replace(e, source=str(int(e.id) // 2)) for e in d.examples)
        for d in (items(100), items(100, 1))
    )
    matrix = evaluating.transfer([first, second], Baseline("esim"))
    assert [[len(cell.dataset) for cell in row] for row in matrix] == [[20, 20]] * 2
    assert (
        "Another 30 share"
        in evaluating.trained(second.take(range(30)), Baseline("esim"), first).notes[0]
    )
    with pytest.raises(WorkbenchError, match="Only 0 examples"):
        evaluating.trained(second, Baseline("esim"), first)


def test_the_table_has_the_papers_columns_and_keeps_names_as_text():
    tested = evaluating.held_out(sliced_release())
    slices = Evaluation("", tested, {"acc": np.eye(4)[tested.labels]}).to_json()["slices"]
    table = results_table(
        [Entry("=a_b|c\n& \\input", slices, related=True), Entry("x", slices[:1])]
    )
    assert table.columns[:5] == [
        *("Overall, validation", "Overall, test", "In-domain, validation", "In-domain, test"),
        "Zero-shot, test",
    ]
    assert r"| =a\_b\|c & \\input† | 100.0 (83.9 to 100.0) |" in table.to_markdown()
    assert r"=a\_b|c \& \textbackslash{}input$^\dagger$ & 100.0" in table.to_latex()
    rows = list(csv.DictReader(io.StringIO(table.to_csv())))
    assert (rows[0]["model"][:2], rows[0]["items"], len(rows)) == ("'=", "20", len(slices) + 1)


@pytest.mark.parametrize(
    ("model", "related"),
    [
        ("openai-community/gpt2", True),
        ("HuggingFaceTB/SmolLM2-135M", False),
        (Baseline("encoder"), True),
        (Baseline("encoder", "FacebookAI/roberta-base"), True),
        (Baseline("encoder", "google-bert/bert-base-uncased"), False),
        (Baseline("fasttext"), True),
        (Baseline("esim"), False),
    ],
)
def test_relatives_of_the_filter_are_known(model, related):
    assert is_related(model, QUICK) == related


def test_a_probe_joins_the_presets_panel_where_it_is_affordable():
    first, last = customise("quick", also=("endings-only",)).filtering.stages
    assert first == QUICK.filtering.stages[0]
    assert set(last.discriminators) - set(QUICK.filtering.stages[1].discriminators) == {
        "endings-only"
    }
    (only,) = customise("paper", also=("word-pairs",)).filtering.stages
    assert only.discriminators == ("word-pairs", "transformer")
