import pytest

from annotation import people
from annotation.figures import validation_figures
from annotation.votes import Answer
from hellaswag.errors import WorkbenchError
from tests.apps.helpers import finished, next_lease, person, plain, turn, vote
from workflow.loop import start_validation
from workflow.releases import start_release
from workflow.studies import human_accuracy, start_study


@pytest.fixture
def study(project):
    start_validation(project, plain(1, allow_repeats=True, batch_size=10, target=10))
    for _ in range(10):
        vote(person(project, "validator"))
    finished(start_release(project))
    return start_study(project.releases.get(), 4)


def choose(study, name, rank):
    annotator = person(study.campaign.project, name)
    while lease := next_lease(annotator, study.campaign):
        turn(annotator, Answer(lease.token, best=lease.order.index(rank)), study.campaign)
    annotator.refresh_from_db()
    return annotator


def test_five_fresh_people_answer_every_item_even_when_they_agree(study, project):
    assert choose(study, "validator", 0).votes.filter(showing__campaign=study.campaign).count() == 0
    for name in "abcd":
        choose(study, name, 0)
    assert human_accuracy(study).finished == 0
    choose(study, "e", 1)
    assert choose(study, "f", 0).answered == 0
    figures = human_accuracy(study)
    assert (figures.finished, figures.one_person.value, figures.majority.value) == (4, 0.8, 1)
    for showing in study.campaign.showings.all():
        item = project.items.get(source=showing.source)
        assert (showing.endings[0], len(showing.endings)) == (item.true_ending, 4)


def test_wrong_answers_drop_no_item_and_count_against_nobody(study, project):
    before = validation_figures(project)
    crowd = [choose(study, name, rank) for name, rank in zip("abcde", (0, 0, 1, 1, 2), strict=True)]
    assert human_accuracy(study).majority.value == 0.5
    assert {annotator.tally.items for annotator in crowd} == {0}
    assert validation_figures(project) == before
    assert project.items.filter(state="approved").count() == 10


def test_an_exclusion_asks_someone_else_and_is_reported(study, admin):
    crowd = [choose(study, name, 0) for name in "abcde"]
    people.set_excluded(crowd[0], True, admin)
    assert (human_accuracy(study).finished, human_accuracy(study).excluded_votes) == (0, 4)
    choose(study, "f", 1)
    assert human_accuracy(study).one_person.value == 0.8


def test_a_release_is_measured_once(study):
    with pytest.raises(WorkbenchError, match="measured once"):
        start_study(study.release)


def test_a_task_cannot_be_skipped_and_an_idle_tab_does_not_take_it_away(study, project):
    annotator = person(project, "a")
    lease = next_lease(annotator, study.campaign)
    with pytest.raises(WorkbenchError, match="cannot be skipped"):
        turn(annotator, Answer(lease.token, skip=True), study.campaign)
    assert next_lease(annotator) is None
    assert study.campaign.slots.filter(holder=annotator).count() == 1
    assert next_lease(annotator, study.campaign) == lease
