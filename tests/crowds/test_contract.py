"""What every crowd must do."""

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from annotation import people
from annotation.crowds import erasing
from annotation.models import Annotator, Lease, Sitting, Vote
from tests.apps.helpers import plain
from tests.crowds.study import Visit, on_all

pytestmark = on_all


def test_a_sitting_has_its_number_of_tasks_and_its_votes_decide_items(study):
    study.launch()
    sitting = study.finish("W1")
    assert (sitting.outcome, sitting.answered, Lease.objects.count()) == ("finished", 3, 3)
    assert study.standings() == {"counted"}
    assert study.project.items.filter(state="approved").count() == 3


def test_a_reload_resumes_the_sitting_and_a_repeated_answer_counts_once(study):
    study.launch()
    visit = study.arrive("W1").work(1)
    again = Visit(visit.address)
    token = again.post()["task"]["token"]
    assert token == visit.reply["task"]["token"]
    for tab in (visit, again):
        assert tab.answer(token)["answered"] == 2
    assert (Sitting.objects.count(), Vote.objects.count()) == (1, 2)


def test_an_address_that_names_nobody_hands_out_nothing(study):
    visit = Visit(study.launch().path)
    assert visit.bearer is None
    assert Annotator.objects.count() == Lease.objects.count() == 0


def test_declining_ends_the_sitting_with_no_task_and_no_pay(study):
    study.launch()
    visit = study.arrive("W1")
    assert visit.post()["task"] is None
    way = visit.post(decline=True)["exit"]
    assert (visit.sitting.outcome, way["fields"]) == ("no_consent", {})
    assert way["code"] != "DONE"
    assert visit.post(consent=True)["task"] is None
    assert not Lease.objects.exists()


def test_a_dry_queue_ends_the_sitting_early(study):
    study.launch(items=2)
    sitting = study.finish("W1")
    assert (sitting.outcome, sitting.answered) == ("no_work", 2)
    assert not study.stand_in or study.ledger() == [("reward", 150)]


def test_failing_the_quiz_screens_someone_out(study):
    study.launch(items=45, policy=plain(1, quiz_size=2), tasks=5)
    sitting = study.finish("W1", best=1, second=0)
    assert (sitting.outcome, sitting.answered) == ("screened_out", 2)
    assert not Vote.objects.filter(showing__role="real").exists()
    assert not study.stand_in or study.ledger() == [("reward", 150)]


def test_excluded_work_is_still_paid(study):
    study.launch()
    visit = study.arrive("W1").work()
    people.set_excluded(visit.sitting.annotator, True, study.admin)
    if study.stand_in:
        visit.submit()
    study.reconcile()
    assert study.standings() == {"excluded"}
    assert study.campaign.slots.count() == 12
    assert not study.stand_in or study.ledger() == [("reward", 150)]


def test_an_erased_identity_is_gone_from_the_database_and_the_votes_stay(study):
    study.launch()
    sitting = study.finish("Wsecret1")
    traces = {"Wsecret1", sitting.remote_id, sitting.digest} - {""}
    erasing.erase(sitting.annotator, study.admin)
    study.reconcile()
    assert study.end() == "ended"
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f"SELECT * FROM {table}")
            content = str(cursor.fetchall())
            assert not any(trace in content for trace in traces), table
    assert (Sitting.objects.count(), Vote.objects.filter(standing="counted").count()) == (1, 3)


def test_nobody_works_once_it_has_ended(study):
    study.launch()
    assert study.end() == "ended"
    assert not study.stand_in or study.stand_in.accept("W1") is None
    assert Client().get(study.recruitment.path).status_code == 410


@pytest.mark.parametrize("best", [0, 1])
def test_a_turn_in_a_sitting_takes_two_statements_more_than_a_members(study, best):
    study.launch()
    visit = study.arrive("W1").work(1)
    with CaptureQueriesContext(connection) as queries:
        visit.answer(visit.reply["task"]["token"], best=best, second=2)
    ours = [query for query in queries[2:] if "SAVEPOINT" not in query["sql"]]  # two are the test's
    assert 8 <= len(ours) <= 17
