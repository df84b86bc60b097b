import json
from dataclasses import replace

import pytest

from corpus.models import Lineup, Pool
from filtering import generation, swapping
from filtering.cases import case_loader, store_lineups
from filtering.models import Run
from hellaswag.errors import ModelError, WorkbenchError
from hellaswag.formats.reading import Reader
from hellaswag.neural import loading
from hellaswag.presets import customise
from jobs import control, worker
from jobs.models import Job
from jobs.runner import run_job
from tests.apps.conftest import FakeGenerator
from tests.apps.helpers import SETTINGS, build, finished, lineups, person, plain, vote
from tests.support import texts
from workflow.builds import import_file, start_build
from workflow.estimates import estimate_build
from workflow.loop import start_validation
from workflow.status import project_status


def test_a_build_records_falling_accuracy_and_fresh_judges_agree(imported):
    project = imported(240)
    build(project)
    status = project_status(project)
    assert status.states["filtered"] == 240
    assert [round_.number for round_ in status.rounds] == [1, 2, 3, 4, 5, 6]
    first, last = status.rounds[0], status.rounds[-1]
    assert first.headline[1].value > last.headline[1].value + 0.1
    assert first.scores["ngrams"]["after"] < first.headline[1].value
    assert first.trained_on + first.headline[1].items == 240
    (finding,) = status.findings
    assert finding.unfiltered.value > finding.filtered.value + 0.1
    assert status.run.settings.generation.revision == "0123456789abcdef"
    assert status.run.settings.filtering.encoder.revision is None, "an unused model is not loaded"


def test_each_generator_trains_on_the_other_folds_sources_alone(imported):
    project = imported(90, per_source=3)
    build(project)

    def sources(jobs):
        return set(
            project.items.filter(
                pk__in=[pk for job in jobs for pk in job.params["items"]]
            ).values_list("source")
        )

    tunings = Job.objects.filter(kind="tune")
    assert len(tunings) == 2
    for tuning in tunings:
        written = sources(Job.objects.filter(kind="write", params__weights=tuning.state["weights"]))
        assert len(written) == len(sources([tuning])) == 15
        assert written.isdisjoint(sources([tuning]))


def test_the_result_depends_on_the_seed_but_not_on_the_order_of_shards(imported, monkeypatch):
    monkeypatch.setattr(generation, "SHARD", 8)
    monkeypatch.setattr(swapping, "SHARD", 8)
    plain, backwards, reseeded = (imported(name=name) for name in "abc")
    build(plain)
    build(reseeded, seed=1)
    start_build(backwards, SETTINGS, 0)
    while job := Job.objects.filter(status="queued").order_by("pk").last():
        run_job(job.pk)
    assert lineups(plain) == lineups(backwards) != lineups(reseeded)
    assert project_status(plain).findings == project_status(backwards).findings


def test_a_cancelled_build_resumes_to_the_same_result(imported):
    plain, broken = imported(name="a"), imported(name="b")
    build(plain)
    job = start_build(broken, SETTINGS, 0)
    while job.is_active:
        control.cancel(job)
        assert start_build(broken, SETTINGS, 0) == job
        worker.run_next(Job.objects.all())
        job.refresh_from_db()
    assert lineups(broken) == lineups(plain)
    assert start_build(broken, SETTINGS, 0) is None


def test_a_second_build_with_other_settings_waits_its_turn(imported):
    project = imported()
    start_build(project, SETTINGS, 0)
    with pytest.raises(control.BusyError):
        start_build(project, SETTINGS, 1)


@pytest.mark.parametrize(("count", "per_source"), [(12, 1), (60, 30)])
def test_too_few_items_or_sources_start_nothing(imported, count, per_source):
    with pytest.raises(WorkbenchError, match=f"Too few items to filter: {count} from"):
        start_build(imported(count, per_source=per_source), SETTINGS, 0)
    assert not Job.objects.exists()


def test_an_unknown_model_fails_before_anything_is_stored(imported, monkeypatch):
    def resolve(name, role):
        if role == "encoder":
            raise ModelError(f"No {name}.")

    monkeypatch.setattr(loading, "resolve", resolve)
    job = worker.finish(start_build(imported(), customise("quick"), 0))
    assert job.error == f"No {SETTINGS.filtering.encoder.model}."
    assert not Run.objects.exists()
    assert not Pool.objects.exists()


def test_a_users_own_candidates_need_no_generator_and_a_thin_pool_is_set_aside(tmp_path):
    rows = [
        {
            "context": c.prompt.context,
            "ending": c.prompt.true_ending,
            "candidates": json.dumps(c.candidates[: 30 if c.key else 2]),
        }
        for c in texts.cases(50)
    ]
    project, _ = import_file("Own", Reader(texts.write_csv(tmp_path / "f.csv", rows)))
    build(project)
    assert [run.kind for run in project.runs.all()] == ["filter"]
    assert project_status(project).reasons == {"Too few usable wrong endings": 1}


def test_nothing_is_spent_on_a_held_out_item_that_its_sibling_gives_away(tmp_path):
    rows = texts.rows(120, per_source=2)
    for first, second in zip(rows[::2], rows[1::2], strict=True):
        second["context"] = first["ending"]
    project, _ = import_file("Chained", Reader(texts.write_csv(tmp_path / "f.csv", rows)))
    build(project)
    leaks = project.items.filter(reason="leak", pool=None)
    assert leaks.count() == project.items.exclude(split="train").count() / 2


def test_weights_that_are_no_longer_needed_are_deleted(
    imported, settings, django_capture_on_commit_callbacks
):
    with django_capture_on_commit_callbacks(execute=True):
        build(imported())
    assert list((settings.MEDIA_ROOT / "weights").iterdir()) == []


def test_a_run_cannot_change_an_item_that_went_to_people_while_it_worked(project):
    cases = list(case_loader(project.pk)(range(60)))
    proposals = [
        (case, replace(case, wrong=case.reserves[:3], reserves=case.wrong)) for case in cases
    ]
    start_validation(project, plain(batch_size=10))
    sent = set(project.items.filter(state="validating").values_list("number", flat=True))
    assert store_lineups(project.pk, proposals, Lineup.Cause.FILTER, "") == set(range(60)) - sent
    fresh = case_loader(project.pk)(sorted(sent))
    swaps = [(case, replace(case, wrong=case.reserves[:5])) for case in fresh]
    assert store_lineups(project.pk, swaps, Lineup.Cause.FILTER, "") == set()


def test_rejected_endings_are_barred_from_later_runs(project):
    start_validation(project, plain(1, batch_size=1))
    item = vote(person(project, "a"), "llgguu")
    (case,) = case_loader(project.pk)([item.number])
    assert case.barred == set(item.showings.get(number=1).lineup.wrong[:3])


def test_new_items_are_built_without_touching_those_with_people(project, imported):
    start_validation(project, plain(batch_size=10))
    sent = {item.number: item.lineup_id for item in project.items.filter(state="validating")}
    imported(20, seed=1)
    finished(start_build(project, SETTINGS, 0))
    assert project_status(project).states["filtered"] == 70
    assert sent == {
        item.number: item.lineup_id for item in project.items.filter(state="validating")
    }


def test_the_estimate_grows_with_the_work_and_learns_the_machines_speed(imported):
    small, large = imported(200, name="a"), imported(400, name="b")
    assert estimate_build(large, SETTINGS, 400).seconds == pytest.approx(
        2 * estimate_build(small, SETTINGS, 200).seconds, rel=0.1
    )
    assert "typical machine" in str(estimate_build(large, SETTINGS, 400))
    build(small)
    assert "last build" in str(estimate_build(large, SETTINGS, 400))


def test_another_generator_gets_a_try_where_the_first_wrote_nothing_usable(imported, monkeypatch):
    project = imported()
    with monkeypatch.context() as patch:
        patch.setattr(FakeGenerator, "draft", lambda self, prompts, *_: [[""] for _ in prompts])
        failed = worker.finish(start_build(project, SETTINGS, 0))
    assert "60 had too few usable candidates" in failed.error
    build(project, replace(SETTINGS, generation=replace(SETTINGS.generation, model="better")))
    assert project_status(project).states["filtered"] == 60
    with pytest.raises(WorkbenchError, match="has started since"):
        control.retry(failed)
