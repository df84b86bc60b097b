import csv
import io
import json
import zipfile

import pytest
from django.core.files.storage import default_storage
from django.db.models import Value
from django.db.models.functions import Concat

from annotation.models import Vote
from hellaswag.errors import WorkbenchError
from hellaswag.formats import archives
from hellaswag.formats.reading import Reader
from jobs.runner import run_job
from tests.apps.helpers import build, finished, person, plain, signed_in, vote
from workflow.loop import Policy, start_validation
from workflow.releases import labelled_rows, read_archive, start_release
from workflow.simulation import simulate

ALONE = plain(1, allow_repeats=True, retrain_every=None)


def release(project, **options):
    return project.releases.get(
        version=finished(start_release(project, **options)).state["version"]
    )


def files(frozen, part="public"):
    with zipfile.ZipFile(io.BytesIO(read_archive(frozen, part))) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def rows(frozen):
    data = [text for name, text in files(frozen).items() if name.startswith("data/")]
    return {row["ind"]: row for text in data for row in map(json.loads, text.splitlines())}


def test_a_release_holds_approved_items_with_endings_that_stand(project):
    start_validation(project, ALONE)
    items = [vote(person(project, "a"), "lguluu") for _ in range(30)]
    frozen = release(project)
    released = rows(frozen)
    assert released.keys() == {item.number for item in items}
    keys = map(json.loads, files(frozen, "private")["private/test_labels.jsonl"].splitlines())
    labels = {key["ind"]: key["label"] for key in keys}
    assert labels.keys() == {item.number for item in items if item.split == "test"}
    for item in items:
        row = released[item.number]
        assert set(row["endings"]) - {item.true_ending} == set(
            item.endings.filter(verdict="stands").values_list("text", flat=True)
        )
        assert row["endings"][row.get("label", labels.get(item.number))] == item.true_ending
        assert (row["ctx"], row["source_id"]) == (item.context, item.source)
    assert not any("private" in name for name in files(frozen))
    assert "30 votes from 1 annotator" in files(frozen)["README.md"]
    assert "Simulated" not in files(frozen)["README.md"]


def test_a_release_is_frozen_and_a_change_makes_a_new_version(project):
    start_validation(project, ALONE)
    vote(person(project, "a"))
    first = release(project)
    before = read_archive(first, "public")
    assert release(project) == first
    vote(person(project, "a"))
    assert (release(project).version, release(project).items) == (2, 2)
    assert read_archive(first, "public") == before


def test_votes_cast_while_the_judges_work_do_not_reach_the_release(imported):
    project = imported()
    build(project)
    start_validation(project, ALONE)
    annotator = person(project, "a")
    for _ in range(45):
        vote(annotator)
    job = start_release(project)
    run_job(job.pk)
    vote(annotator)
    frozen = project.releases.get(version=finished(job).state["version"])
    assert len(rows(frozen)) == frozen.findings[0].filtered.items == 45
    assert str(frozen.findings[0].unfiltered) in files(frozen)["README.md"]


def test_unvalidated_items_are_released_only_on_request_and_the_card_says_so(project):
    with pytest.raises(WorkbenchError, match="no approved items yet"):
        start_release(project)
    card = files(release(project, unvalidated=True))["README.md"]
    assert card.index("**Unvalidated.** 60 of these") < card.index("## Splits")
    assert "no fresh judge has tried" in card


def test_a_simulated_release_says_so_at_the_top(project):
    simulate(project, Policy(target=10), finished)
    card = files(release(project))["README.md"]
    assert card.index("**Simulated.**") < card.index("## Splits")


def test_a_held_out_answer_in_another_sources_context_is_left_out(project):
    leaked = project.items.filter(split="test")[0]
    holder = project.items.filter(split="train")[0]
    project.items.filter(pk=holder.pk).update(context=f"First. {leaked.true_ending}")
    frozen = release(project, unvalidated=True)
    assert set(range(60)) - rows(frozen).keys() == {leaked.number}
    assert frozen.record["left_out_as_leaks"] == 1


def test_a_damaged_archive_is_not_handed_out(project):
    frozen = release(project, unvalidated=True)
    with default_storage.open(frozen.public_archive, "ab") as file:
        file.write(b"x")
    with pytest.raises(WorkbenchError, match="missing or damaged"):
        read_archive(frozen, "public")


def test_every_companion_holds_the_same_items_and_no_public_file_a_test_answer(project, tmp_path):
    project.items.update(context=Concat(Value("=1+"), "context"))
    simulate(project, Policy(), finished)
    frozen = release(project, formats=["swag", "parquet"])
    archives.unpack([read_archive(frozen, part) for part in ("public", "private")], tmp_path)

    def read(name):
        return [(r.context.lstrip("'"), r.endings, r.label) for r in Reader(tmp_path / name)]

    def table(name):
        return list(csv.DictReader((tmp_path / name).read_text().splitlines()))

    for split in ("validation", "test"):
        assert (
            read(f"data/{split}.jsonl")
            == read(f"parquet/{split}.parquet")
            == read(f"swag/{split}.csv")
        )
    assert {row["sent1"][:2] for row in table("swag/train.csv")} == {"'="}
    answers = [endings[label] for _, endings, label in read("data/validation.jsonl")]
    assert [endings[label] for _, endings, label in read("harness/validation.jsonl")] == answers
    samples = map(json.loads, (tmp_path / "inspect/validation.jsonl").read_text().splitlines())
    assert [sample["choices"]["ABCD".index(sample["target"])] for sample in samples] == answers
    test = {row["ind"] for row in labelled_rows(frozen) if row["split"] == "test"}
    public, private = table("votes.csv"), table("private/test_votes.csv")
    assert {int(row["ind"]) for row in private} == test
    assert test.isdisjoint(int(row["ind"]) for row in public)
    counted = [r for r in public + private if (r["standing"], r["pick"]) == ("counted", "best")]
    votes = Vote.objects.filter(showing__item__state="approved", standing="counted")
    assert (len(counted), sum(int(r["is_true"]) for r in counted)) == (
        votes.exclude(best=None).count(),
        votes.filter(best=0).count(),
    )
    assert "| the endings alone |" in (tmp_path / "README.md").read_text()


def test_a_release_made_again_has_the_same_bytes_and_a_new_licence_makes_a_new_one(project):
    first = release(project, unvalidated=True, formats=["parquet"])
    project.releases.all().delete()
    assert (
        release(project, unvalidated=True, formats=["parquet"]).public_sha256 == first.public_sha256
    )
    signed_in(project, "owner").post(
        "/projects/demo/about/", {"licence": "CC-BY-4.0", "authors": "<b>"}
    )
    second = files(release(project, unvalidated=True))
    assert 'license: "cc-by-4.0"' in second["README.md"]
    assert "- Authors: \\<b\\>" in second["README.md"]
    assert json.loads(second["croissant.json"])["license"] == "CC-BY-4.0"
