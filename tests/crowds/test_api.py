import uuid

from django.apps import apps

from annotation.crowds.restoring import MAY_BE_PAID, hold_after_restore
from annotation.models import Payment
from tests.apps.helpers import plain
from tests.apps.world import api_client
from tests.crowds.study import campaign_with, on, on_platforms

PROJECT = "/api/v1/projects/rehearsal/"


def poster(admin):
    client = api_client(admin)
    return lambda path, body: client.post(PROJECT + path, body, "application/json").json()


@on_platforms
def test_a_crowd_is_launched_only_as_quoted_and_only_once(crowd, stand_in, admin):
    post, campaign = poster(admin), campaign_with(12, plain(1))
    terms = {"key": str(uuid.uuid4()), "campaign": campaign.pk, "reward": 300, "budget": 2050}
    seal = {"confirm": post(f"crowds/{crowd}/quote/", terms)["confirm"]}
    assert "not as quoted" in post(f"crowds/{crowd}/", terms | seal | {"budget": 9000})["detail"]
    assert not campaign.recruitments.exists()
    first, again = (post(f"crowds/{crowd}/", terms | seal) for _ in range(2))
    assert (first["id"], first["reward"], first["budget"]) == (again["id"], 300, 2050)


@on_platforms
def test_a_bonus_that_is_sent_twice_is_paid_once(study):
    study.launch()
    post, sitting = poster(study.admin), study.finish("a")
    bonus = {"amount": 40, "reason": "Thanks.", "token": str(uuid.uuid4())}
    for _ in range(2):
        post(f"sittings/{sitting.pk}/bonus/", bonus)
        study.reconcile(2)
    assert study.ledger() == [("reward", 150), ("bonus", 40)]


@on("prolific")
def test_after_a_restore_no_bonus_is_sent_until_a_person_says_so(study):
    study.launch()
    bonus = study.bonus(study.finish("a"))
    leaver = study.arrive("b").work(most=1)
    assert hold_after_restore(apps) == 1
    assert "expired" in leaver.post(consent=True)["detail"]  # its ids may now be another's
    study.stand_in.give_back(leaver.remote_id)
    study.reconcile(3)
    assert (study.ledger(), study.recruitment.state) == ([("reward", 150)], "paused")
    held = Payment.objects.filter(state="held", problem=MAY_BE_PAID).order_by("pk")
    assert [payment.kind for payment in held] == ["bonus", "partial"]
    post = poster(study.admin)
    assert "no pay that is waiting" in post(f"sittings/{bonus.sitting_id}/pay/", {})["detail"]
    for payment, was_paid in zip(list(held), (False, True), strict=True):
        post(f"payments/{payment.pk}/resolve/", {"was_paid": was_paid})
    study.reconcile(2)
    assert study.ledger() == [("reward", 150), ("bonus", 50)]
    assert set(Payment.objects.values_list("state", flat=True)) == {"paid"}
