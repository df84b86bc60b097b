import io
import json
import zipfile

import pytest
from django.core.files.storage import default_storage

from hellaswag.errors import WorkbenchError
from jobs.runner import run_job
from tests.apps.helpers import build, finished, person, plain, vote
from workflow.loop import Policy, start_validation
from workflow.releases import read_archive, start_release
from workflow.simulation import simulate

ALONE = plain(1, allow_repeats=True, retrain_every=None)


def release(project, **options):
    return project.releases.get(pk=finished(start_release(project, **options)).state["release"])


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
    frozen = project.releases.get(pk=finished(job).state["release"])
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
