import uuid

import pytest

from annotation import disclosure
from annotation.crowds import budgets, decisions, erasing, recruitments
from annotation.crowds.reconciling import reconcile, start_due_reconciliations
from annotation.crowds.standins.server import Fault
from annotation.models import Payment, Recruitment, Sitting
from hellaswag.errors import WorkbenchError
from jobs.models import Job
from jobs.worker import run_next
from tests.apps.helpers import race
from tests.crowds.study import on, on_platforms

APPROVE = {"mturk": "ApproveAssignment", "prolific": "POST submissions/ID/transition"}
BONUS = {"mturk": "SendBonus", "prolific": "POST bulk-bonus-payments/ID/pay"}
REWARD = ("reward", 150)
WHY = "Both attention checks were failed, and every ending was given the same rating. " * 2


def state(payment):
    payment.refresh_from_db()
    return payment.state


@on_platforms
@pytest.mark.parametrize("fault", list(Fault))
def test_a_reward_is_paid_once_whatever_befalls_the_call(study, fault):
    study.launch()
    study.stand_in.planned[APPROVE[study.crowd]] = [fault]
    sitting = study.finish("W1")
    assert (study.ledger(), sitting.payments.get().state) == ([REWARD], "paid")
    assert study.stand_in.faults[fault] == 1


@on_platforms
@pytest.mark.parametrize("fault", [Fault.THROTTLE, Fault.LOST_REPLY, Fault.LATE_ERROR])
def test_a_bonus_is_paid_once_whatever_befalls_the_reply(study, fault):
    study.launch()
    sitting = study.finish("W1")
    study.stand_in.planned[BONUS[study.crowd]] = [fault]
    first, second = study.bonus(sitting), study.bonus(sitting)
    study.reconcile()
    assert fault == Fault.THROTTLE or state(first) == "unknown"
    study.reconcile(3)
    assert study.ledger() == [REWARD, ("bonus", 50), ("bonus", 50)]
    assert state(first) == state(second) == "paid"
    assert study.spending().paid == study.stand_in.accounts()["spent"]


@on_platforms
def test_a_payment_is_stored_before_the_platform_is_called(study, monkeypatch):
    study.launch()
    payment, seen = study.bonus(study.finish("W1")), []

    def die(platform, sent, draft):
        seen.append(state(payment))
        raise SystemExit

    name = {"mturk": "mturk.MTurk", "prolific": "prolific.Prolific"}[study.crowd]
    monkeypatch.setattr(f"annotation.crowds.{name}.send_bonus", die)
    with pytest.raises(SystemExit):
        study.reconcile()
    assert seen == ["sending"]


@on("mturk")
def test_a_bonus_that_never_arrived_is_sent_again_under_the_same_token(study, monkeypatch):
    study.launch()
    payment = study.bonus(study.finish("W1"))
    study.stand_in.planned["SendBonus"] = [Fault.ERROR, Fault.LOST_REPLY]
    with monkeypatch.context() as patch:  # and the list lags behind
        patch.setattr(study.stand_in, "_listbonuspayments", lambda given: {})
        study.reconcile(3)
    assert study.stand_in.calls["SendBonus"] == 3
    study.reconcile()
    assert (study.ledger(), state(payment)) == ([REWARD, ("bonus", 50)], "paid")


@on("prolific")
def test_a_bonus_in_doubt_is_sent_again_only_on_a_persons_word(study, settings):
    study.launch()
    payment = study.bonus(study.finish("W1"))
    study.stand_in.planned[BONUS["prolific"]] = [Fault.ERROR]
    study.reconcile(4)
    assert (state(payment), study.stand_in.calls[BONUS["prolific"]]) == ("unknown", 1)
    assert study.end() == "closing"
    settings.CROWD_SETTLE_SECONDS = 60
    with pytest.raises(WorkbenchError, match="may still turn up"):
        decisions.resolve(payment, False, study.admin)
    settings.CROWD_SETTLE_SECONDS = 0
    decisions.resolve(payment, False, study.admin)
    assert (study.end(), study.ledger()) == ("ended", [REWARD, ("bonus", 50)])


@on("prolific")
def test_a_bonus_that_turns_up_after_a_person_gave_it_up_is_not_sent_again(study):
    study.launch()
    study.stand_in.bonus_delay = 1000
    sitting = study.finish("W1")
    payment = study.bonus(sitting)
    study.reconcile(2)
    decisions.resolve(payment, False, study.admin)
    study.stand_in.submissions[sitting.remote_id]["bonuses"] = [(50, 0)]
    study.reconcile()
    assert (study.ledger(), state(payment)) == ([REWARD, ("bonus", 50)], "paid")


@on("prolific")
def test_a_like_bonus_given_by_hand_is_not_taken_for_ours(study):
    study.launch()
    sitting = study.finish("W1")
    study.stand_in.submissions[sitting.remote_id]["bonuses"] = [(50, 0)]
    study.stand_in.planned[BONUS["prolific"]] = [Fault.ERROR]
    payment = study.bonus(sitting)
    study.reconcile(2)
    assert state(payment) == "unknown"


@on("prolific")
def test_a_bonus_that_the_platform_reads_in_other_units_is_not_paid(study, monkeypatch):
    study.launch()
    payment = study.bonus(study.finish("W1"))
    monkeypatch.setattr("annotation.crowds.prolific.money.to_major", lambda pence: pence)
    study.reconcile()
    assert (state(payment), study.ledger()) == ("due", [REWARD])
    assert "as 5000" in payment.problem


@on_platforms
def test_a_payment_refused_for_want_of_funds_is_made_later(study):
    study.launch()
    visit = study.arrive("W1").work().submit()
    study.stand_in.balance = 0
    study.reconcile()
    assert "insufficient funds" in visit.sitting.payments.get().problem
    study.stand_in.balance = 1000
    study.reconcile()
    assert study.ledger() == [REWARD]


@on_platforms
@pytest.mark.django_db(transaction=True)
def test_passes_that_race_and_a_form_sent_twice_pay_once(study):
    study.launch(budget=780)
    sitting, token = study.finish("W1"), uuid.uuid4()
    study.arrive("W2").work().submit()
    race(lambda _: study.bonus(sitting, token=token), range(4))
    race(reconcile, [Recruitment.objects.get() for _ in range(4)])
    study.reconcile(2)
    assert sorted(study.ledger()) == [("bonus", 50), REWARD, REWARD]
    assert (study.recruitment.postings.count(), study.spending().left >= 0) == (1, True)


@on_platforms
def test_work_waits_for_review_and_a_person_can_pay_or_reject_it(study):
    study.launch(review_hours=24)
    good, bad = study.finish("W1"), study.finish("W2")
    assert (study.ledger(), study.spending().owed) == ([], 2 * study.recruitment.place_cost)
    with pytest.raises(WorkbenchError, match="Give the worker a reason"):
        decisions.object_to(bad, "reject", " ", "FAILED_CHECK", study.admin)
    decisions.pay_now(good, study.admin)
    decisions.object_to(bad, "reject", WHY, "FAILED_CHECK", study.admin)
    study.reconcile(2)
    assert (study.ledger(), bad.payments.get().state) == ([REWARD], "cancelled")
    assert set(bad.votes.values_list("standing", flat=True)) == {"void"}
    assert study.project.items.filter(state="approved").count() == 3
    with pytest.raises(WorkbenchError, match="not yet paid"):
        decisions.object_to(good, "reject", WHY, "OTHER", study.admin)


@on("prolific")
def test_a_return_is_asked_for_once_and_earns_no_part_payment(study):
    study.launch(review_hours=24)
    sitting = study.finish("W1")
    study.stand_in.planned["POST submissions/ID/request-return"] = [Fault.LOST_REPLY]
    decisions.object_to(sitting, "return", "Did not read.", "", study.admin)
    study.reconcile(3)
    assert study.stand_in.calls["POST submissions/ID/request-return"] == 1
    study.stand_in.give_back(sitting.remote_id)
    assert (study.end(), study.ledger(), study.standings()) == ("ended", [], {"void"})


@on("prolific")
def test_work_in_a_returned_submission_is_paid_in_proportion_within_the_budget(study):
    study.launch(budget=650)
    visit = study.arrive("W1").work(2)
    study.stand_in.give_back(visit.remote_id)
    study.reconcile()
    assert (study.ledger(), study.arrive("W2")) == (
        [],
        None,
    )  # its place was withdrawn to make room
    study.reconcile(2)
    assert (study.ledger(), study.standings()) == ([("bonus", 100)], {"counted"})
    assert study.campaign.slots.filter(holder=visit.sitting.annotator).count() == 0


@on("prolific")
@pytest.mark.parametrize("paused", [False, True])
def test_a_timed_out_submission_that_is_approved_by_hand_gets_no_part_payment_too(study, paused):
    study.launch(review_hours=1)
    visit = study.arrive("W1").work()
    recruitments.set_running(study.recruitment, not paused, study.admin)
    for status in ("TIMED-OUT", "APPROVED"):
        study.stand_in.set_status(visit.remote_id, status)
        study.reconcile(3)
    assert dict(Payment.objects.values_list("kind", "state")) == {
        "partial": "cancelled",
        "reward": "paid",
    }


@on_platforms
def test_a_submission_with_no_work_behind_it_waits_for_a_person(study):
    study.launch()
    honest = study.arrive("W1").work()
    cheat, _ = study.stand_in.accept("W2")
    honest.remote_id = cheat
    if fields := honest.reply["exit"]["fields"]:
        fields["assignmentId"] = cheat
    honest.submit()
    study.reconcile(2)
    payment = Payment.objects.get()
    assert (payment.state, payment.problem) == ("held", "Submitted after 0 of 3 tasks.")
    assert (payment.sitting.annotator.worker, study.ledger()) == ("W2", [])


@on_platforms
def test_a_low_wage_is_topped_up_to_the_minimum_once(study):
    study.launch()
    sittings = [study.finish(f"W{number}") for number in range(3)]
    for sitting, minutes in zip(sittings, (1, 30, 200), strict=True):
        Sitting.objects.filter(pk=sitting.pk).update(seconds=60 * minutes)
    wage = budgets.wage(study.recruitment)
    each = wage.minimum // 2 - 150
    assert (wage.hourly, wage.top_up) == (300, 3 * each)
    decisions.top_up(study.recruitment, wage.top_up, study.admin)
    with pytest.raises(WorkbenchError, match="has changed"):
        decisions.top_up(study.recruitment, wage.top_up, study.admin)
    study.reconcile(2)
    assert study.ledger()[3:] == [("bonus", each)] * 3
    assert budgets.wage(study.recruitment).hourly == wage.minimum
    (told,) = disclosure.pay(study.project)
    assert (told["paid"], told["sittings"], told["hourly"]) == (450 + 3 * each, 3, wage.minimum)


@on("prolific")
def test_an_erased_worker_does_not_hold_up_the_others_top_up(study):
    study.launch()
    first, *_ = (study.finish(f"W{number}") for number in range(3))
    erasing.erase(first.annotator, study.admin)
    Sitting.objects.update(seconds=1800)
    decisions.top_up(study.recruitment, 300, study.admin)
    study.reconcile(2)
    assert study.ledger()[3:] == [("bonus", 150)] * 2


@on("prolific")
def test_skipping_until_the_tasks_run_out_is_not_paid_unasked(study):
    study.launch(items=4)
    visit = study.arrive("W1").work(1)
    while task := visit.reply["task"]:
        visit.post(answer={"token": task["token"], "skip": True})
    visit.submit()
    study.reconcile(2)
    assert (study.ledger(), Payment.objects.get().state) == ([], "held")


@on_platforms
def test_an_identity_is_kept_until_its_owner_is_paid(study):
    study.launch(review_hours=1)
    sitting = study.finish("W1")
    with pytest.raises(WorkbenchError, match="still open"):
        erasing.erase(sitting.annotator, study.admin)


@on_platforms
def test_a_bonus_after_the_end_is_still_sent(study):
    study.launch()
    sitting = study.finish("W1")
    assert study.end() == "ended"
    study.bonus(sitting)
    for _ in range(1 if study.crowd == "mturk" else 2):  # Prolific only promises a bonus
        start_due_reconciliations()
        start_due_reconciliations()
        assert (Job.objects.count(), run_next(Job.objects.filter(queue="crowd"))) == (1, True)
        recruitments.hasten(study.recruitment)
    assert (study.ledger()[-1], Recruitment.objects.get().state) == (("bonus", 50), "ended")
