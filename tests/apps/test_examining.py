"""Audits and evaluations, through their pages."""

import html
import json
import re

import numpy as np
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from annotation import reviews
from corpus.models import Lineup, Project
from filtering import examining, snapshots
from filtering.models import Audit, Evaluation
from hellaswag.audit import aflite
from hellaswag.evaluation import evaluating
from hellaswag.evaluation.baselines import Baseline
from hellaswag.formats.reading import Reader
from jobs.models import Job
from tests.apps.helpers import finished, plain, signed_in
from tests.support.datasets import items, pairs, saved, with_tell
from workflow.builds import import_file
from workflow.loop import Policy, start_validation
from workflow.releases import labelled_rows, start_release
from workflow.results import results_of
from workflow.simulation import simulate
from workflow.studies import start_study
from workflow.subjects import of_release

START = "/projects/demo/examine/"


@pytest.fixture(autouse=True)
def _quick_models(monkeypatch):
    def first_answer(baseline, train, tests, seed, progress):
        return [np.eye(test.sizes.max())[[0] * len(test)] for test in tests]

    monkeypatch.setattr(aflite, "CLASSIFIERS", 8)
    monkeypatch.setattr(evaluating, "train_and_score", first_answer)


@pytest.fixture
def benchmark(tmp_path):
    """An imported one, whose true endings have a tell."""
    return import_file("Demo", Reader(saved(with_tell(items(100)), tmp_path)))[0]


def released(project, **options):
    return project.releases.get(
        version=finished(start_release(project, **options)).state["version"]
    )


def upload(name, text):
    return SimpleUploadedFile(name, text.encode())


def test_an_audit_of_the_project_leads_to_review_and_to_the_next_run(benchmark):
    owner = signed_in(benchmark, "owner")
    address = owner.post(f"{START}audit/", {"dataset": "project"}).url
    assert "<progress" in owner.get(address).text
    finished(Job.objects.get())
    assert "data-reload" in owner.get(f"{address}?live").text
    page = owner.get(address).text
    assert "The strongest, endings-only" in page
    assert "has not started" in owner.post(address, {"most": 5}, follow=True).text
    start_validation(benchmark, plain(batch_size=2))
    for sent in (2, 3):
        assert f"{sent} item(s) went" in owner.post(address, {"most": sent}, follow=True).text
    assert {str(i.number) for i in reviews.queue(benchmark)} == set(
        Audit.objects.get().affected[:5]
    )
    assert "Filter again" not in page  # a benchmark's own endings are left alone
    Lineup.objects.update(cause="filter")
    link = re.search(r'href="([^"]+build/\?[^"]+)"', owner.get(address).text)[1]
    assert "ngrams" in owner.get(html.unescape(link)).context["form"]["also"].value()
    assert len(owner.get(f"{address}items.csv").text.splitlines()) == 101
    assert owner.get(f"{address}report.html").text.startswith("<!doctype")
    assert owner.get(f"{address}other").status_code == 404


def test_a_job_reads_the_items_as_they_were_when_it_froze_them(project):
    record = examining.start_audit(snapshots.of_project(project))
    finished(record.job)
    frozen = snapshots.load(Audit.objects.get().snapshot)
    project.items.update(context="Changed.")
    assert snapshots.load(Audit.objects.get().snapshot) == frozen
    true = dict(project.items.values_list("number", "true_ending"))
    assert all(e.options[e.label] == true[int(e.id)] for e in frozen.examples)
    assert (set(frozen.sizes), set(frozen.labels)) == ({4}, {0, 1, 2, 3})


def test_files_are_audited_and_compared_in_a_project_with_no_items(admin, client):
    client.force_login(admin)
    client.post("/new/", {"name": "Demo", "ending_sentences": 1})
    assert "Add the file" in client.get(f"{START}audit/").text
    bad = client.post(f"{START}file/", {"file": upload("bad.tsv", "a\tb\tneutral\nc\tneutral")})
    assert "bad.tsv: Line 2" in bad.text
    for dataset in (pairs(60), pairs(60, 1, ("entails", "neutral"))):
        client.post(f"{START}file/", {"file": upload(dataset.name, dataset.to_jsonl())})
    first, second = (f"file-{s.pk}" for s in Project.objects.get().snapshots.order_by("pk"))
    audit = client.post(f"{START}audit/", {"dataset": first, "test_on": second}).url
    transfer = client.post(f"{START}transfer/", {"datasets": [first, second], "kind": "esim"}).url
    for job in Job.objects.all():
        finished(job)
    assert "None of the 8 probes" in client.get(audit).text
    assert "not_entailment" in client.get(transfer).text
    assert len(client.get(f"{transfer}?format=csv").text.splitlines()) == 5
    hard = [json.loads(line) for line in client.get(f"{audit}hard.jsonl").text.splitlines()]
    assert len(hard) == Audit.objects.get().result["hard"] > 0


def test_predictions_meet_the_private_labels_and_a_reviewer_tags_the_misses(benchmark):
    simulate(benchmark, Policy(), finished)
    test = [row for row in labelled_rows(released(benchmark)) if row["split"] == "test"]
    lines = [f"{row['ind']},{(row['label'] + (n < 2)) % 4}" for n, row in enumerate(test)]
    owner, reviewer = signed_in(benchmark, "owner"), signed_in(benchmark, "reviewer")

    def score(lines):
        file = upload("mine.csv", "\n".join(["ind,prediction", *lines]))
        return owner.post(
            f"{START}predictions/", {"dataset": "release-1", "name": "M", "file": file}
        )

    assert "1 of the" in score(lines[1:]).text
    unordered = {"dataset": "project", "name": "M", "file": upload("mine.csv", "A")}
    assert "fixed order" in owner.post(f"{START}predictions/", unordered).text
    assert not Evaluation.objects.exists()
    address, evaluation = score(lines).url, Evaluation.objects.get()
    assert evaluation.result["acc"] == pytest.approx(1 - 2 / len(test))
    miss = {"miss": evaluation.misses.earliest("pk").pk}
    reviewer.post(address, miss | {"tag": ["ambiguity"], "own": " Bad  Key "})
    owner.post(address, miss | {"tag": ["discourse relation"]})  # from a page opened before that
    reviewer.post(address, miss | {"before": ["ambiguity", "bad key"], "tag": ["bad key"]})
    page = reviewer.get(address, {"tag": "bad key"})
    assert {name for name, count in page.context["counts"] if count} == {
        "bad key",
        "discourse relation",
    }
    assert (page.context["total"], len(page.context["rows"])) == (2, 1)
    counted = reviewer.get("/api/v1/projects/demo/misses/tag-counts/", {"tag": "bad key"}).json()
    assert [(row["tag"], row["misses"]) for row in counted] == list(page.context["names"].items())
    assert "at most 60" in reviewer.post(address, miss | {"own": "x" * 61}, follow=True).text


def test_misses_are_filtered_by_slice_and_unrated_answers_are_kept_from_reviewers(project):
    release = released(project, unvalidated=True, judges=False)
    evaluation = examining.start_training(of_release(release), Baseline("fasttext"))
    finished(evaluation.job)
    address, wrong = (
        evaluation.get_absolute_url(),
        [r for r in labelled_rows(release) if r["label"]],
    )
    found = signed_in(project, "owner").get(address, {"split": "test", "zero_shot": "zero-shot"})
    expected = sum((row["split"], row["split_type"]) == ("test", "zeroshot") for row in wrong)
    assert found.context["total"] == expected > 0
    assert signed_in(project, "reviewer").get(address).status_code == 404


def test_the_results_table_marks_relatives_and_calls_simulated_people_simulated(project):
    simulate(project, Policy(), finished)
    release = released(project, judges=False)
    start_study(release)
    simulate(project, Policy(), finished)
    for kind in ("fasttext", "esim", "esim"):
        finished(examining.start_training(of_release(release), Baseline(kind)).job)
    table = results_of(release)
    assert [name for name, _ in table.rows] == [
        *("Bag of n-grams†", "ESIM + all-MiniLM-L6-v2"),
        *("Simulated people, one", "Simulated people, majority of 5"),
    ]
    assert table.rows[3][1][0].value > 0.8 > table.rows[0][1][0].value
    page = signed_in(project, "owner").get("/projects/demo/results/1/?format=tex")
    assert "validated by simulated votes" in page.text


def test_an_owner_cannot_name_a_folder_or_another_projects_file(benchmark, imported):
    other = snapshots.of_file(imported(name="Other"), pairs(60))
    owner = signed_in(benchmark, "owner")
    assert (
        "Only an admin"
        in owner.post(f"{START}zero-shot/", {"dataset": "project", "model": "/etc"}).text
    )
    assert "valid choice" in owner.post(f"{START}audit/", {"dataset": f"file-{other.pk}"}).text
    assert not Job.objects.exists()
