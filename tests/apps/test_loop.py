import pytest

from annotation.models import Vote
from corpus.models import Ending, Lineup
from corpus.projects import count_states
from filtering import retraining
from hellaswag.errors import WorkbenchError
from hellaswag.filtering.panel import train_panel
from jobs.models import Job
from tests.apps.helpers import (
    answer,
    briefly,
    build,
    finished,
    lineups,
    next_lease,
    person,
    plain,
    turn,
    vote,
)
from workflow.loop import (
    Policy,
    advance,
    pause_validation,
    start_retraining,
    start_validation,
    tend_campaigns,
)
from workflow.simulation import simulate
from workflow.status import project_status


def alone(**options):
    return plain(1, **{"allow_repeats": True, "batch_size": 10} | options)


def approve(project, count):
    annotator = person(project, "a")
    return [vote(annotator) for _ in range(count)]


def test_batches_stop_at_the_target(project):
    start_validation(project, alone(target=25))
    assert count_states(project)["validating"] == 10
    approve(project, 25)
    assert next_lease(person(project, "a")) is None
    assert count_states(project)["filtered"] == 35


def test_a_paused_loop_finishes_its_batch_and_sends_no_more(project):
    start_validation(project, alone())
    pause_validation(project)
    approve(project, 10)
    assert next_lease(person(project, "a")) is None


def test_retraining_starts_by_itself_after_enough_approvals(project):
    start_validation(project, alone(retrain_every=40))
    approve(project, 39)
    assert not Job.objects.filter(kind="retrain").exists()
    approve(project, 3)
    assert Job.objects.filter(kind="retrain").count() == 1


def test_retraining_too_early_says_what_it_needs(project):
    with pytest.raises(WorkbenchError, match="needs 20 approved items in the training split"):
        start_retraining(project)


@pytest.fixture
def halfway(imported):
    """A barely filtered project, in which a retrained model has much to find."""
    project = imported(200)
    build(project, briefly(folds=10))
    start_validation(project, alone(batch_size=20))
    approve(project, 90)
    return project


def test_retraining_swaps_unsent_endings_and_only_reranks_the_reserves_of_sent_ones(
    halfway, monkeypatch
):
    trained_on = []

    def spy(names, keys, *rest):
        trained_on.append(set(keys))
        return train_panel(names, keys, *rest)

    monkeypatch.setattr(retraining, "train_panel", spy)
    before = lineups(halfway)
    finished(start_retraining(halfway))
    after = lineups(halfway)

    def numbers(**filters):
        return set(halfway.items.filter(**filters).values_list("number", flat=True))

    def changed(part):
        return {number for number in before if before[number][part] != after[number][part]}

    assert trained_on == [numbers(split="train"), numbers(split="train", state="approved")]
    assert set() < changed(0) <= numbers(state="filtered")
    assert changed(1) & numbers(state="validating")
    assert not changed(1) & numbers(state="approved")
    (run,) = project_status(halfway).retrainings
    old, new, difference = (run.summary["comparison"][key] for key in ("old", "new", "difference"))
    assert old["items"] == new["items"] == len(numbers(state="approved") - numbers(split="train"))
    assert difference["value"] == pytest.approx(new["value"] - old["value"])
    assert difference["low"] < difference["value"] < difference["high"]


def test_a_replacement_after_retraining_comes_from_the_new_reserves(halfway):
    annotator = person(halfway, "a")
    lease = next_lease(annotator)
    finished(start_retraining(halfway))
    reserves = lineups(halfway)[lease.showing.item.number][1]
    turn(annotator, answer(lease, "lllluu"))
    assert lineups(halfway)[lease.showing.item.number][0][2:] == reserves[:3]


def test_the_old_model_is_not_tested_on_endings_that_it_chose(halfway):
    finished(start_retraining(halfway))
    sent_before = (
        halfway.items.filter(state__in=["approved", "validating"]).exclude(split="train").count()
    )
    approve(halfway, 80)
    finished(start_retraining(halfway))
    assert (
        project_status(halfway).retrainings[1].summary["comparison"]["old"]["items"] == sent_before
    )


@pytest.mark.slow
def test_simulation_runs_the_whole_loop_and_never_brings_back_a_rejected_ending(imported):
    project = imported(120, per_source=2)
    build(project)
    simulate(project, Policy(batch_size=20, retrain_every=40), finished)
    status = project_status(project)
    assert project.simulated
    assert status.states["approved"] + status.states["dropped"] == 120 - status.states["set_aside"]
    assert status.states["approved"] > 60
    assert len(status.retrainings) == 2
    assert status.validation.repeat_votes == 0
    assert {a.simulated_as for a in project.annotators.all()} == {
        "careful",
        "careless",
        "random",
        "always-first",
    }
    rejected = Ending.objects.filter(verdict__in=["plausible", "gibberish"], item__state="approved")
    assert rejected.count() > 20
    for ending in rejected.select_related("item__lineup"):
        assert ending.position not in ending.item.lineup.wrong + ending.item.lineup.reserves
    assert Lineup.objects.filter(cause="retrain").exists()


def test_simulation_refuses_a_project_with_real_votes(project):
    start_validation(project, alone())
    approve(project, 1)
    with pytest.raises(WorkbenchError, match="has votes from people"):
        simulate(project, Policy(), finished)
    project.refresh_from_db()
    assert (project.simulated, Vote.objects.count()) == (False, 1)


def test_a_person_cannot_vote_once_a_project_is_simulated(project):
    start_validation(project, alone(target=5))
    annotator = person(project, "a")
    lease = next_lease(annotator)
    simulate(project, alone(target=5), finished)
    advance(project)
    assert count_states(project)["approved"] == 5
    with pytest.raises(WorkbenchError, match="people cannot rate it"):
        turn(annotator, answer(lease))


def test_a_workers_chores_send_the_next_batch_and_store_agreement(project):
    start_validation(project, plain(2, batch_size=2))
    for annotator in (person(project, "a"), person(project, "b")):
        while lease := next_lease(annotator):
            turn(annotator, answer(lease))
    assert count_states(project)["validating"] == 0
    tend_campaigns()
    assert count_states(project)["validating"] == 2
    assert project_status(project).validation.rating_agreement[0]["alpha"] == 1


def test_trouble_in_one_project_holds_up_no_other(project, imported, monkeypatch):
    other = imported(name="Other")
    build(other, briefly())
    for each in (project, other):
        start_validation(each, plain(batch_size=2))
    tended = []

    def advance_or_fail(found):
        tended.append(found)
        if len(tended) == 1:
            raise ValueError("Broken")

    monkeypatch.setattr("workflow.loop.advance", advance_or_fail)
    with pytest.RaisesGroup(ValueError):
        tend_campaigns()
    assert set(tended) == {project, other}
