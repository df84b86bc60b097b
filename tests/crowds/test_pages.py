import csv
import io
import re

import pytest
from django.contrib.auth.models import User

from annotation.crowds.standins.server import Fault
from annotation.models import Payment, Recruitment, Sitting
from tests.apps.helpers import plain
from tests.crowds.study import campaign_with, on, on_platforms

CROWDS = "/projects/rehearsal/crowds/"


def filled(client, crowd, **changes):
    """The launch form as a browser would send it."""
    form = client.get(f"{CROWDS}new/{crowd}/").context["form"]
    values = {field.name: field.value() for field in form if field.value() is not None}
    return values | {"campaign": form.fields["campaign"].queryset[0].pk, "budget": "40"} | changes


@pytest.fixture
def signed_in(client, admin):
    client.force_login(admin)
    return client


@on_platforms
def test_nothing_is_launched_until_its_cost_is_confirmed(signed_in, crowd, stand_in):
    campaign_with(45, plain(2))
    path, terms = f"{CROWDS}new/{crowd}/", filled(signed_in, crowd)
    page = signed_in.post(path, terms | {"confirm": "yes"})
    quote = page.context["quote"]
    assert (quote.hourly, quote.recruitment.fee) == (1200, {"mturk": 60, "prolific": 100}[crowd])
    assert quote.cost == quote.sittings * (300 + quote.recruitment.fee) > 0
    assert ("closed on 30 September 2026" in page.text) == (crowd == "mturk")
    terms["confirm"] = page.context["seal"]
    assert "quote" in signed_in.post(path, terms | {"budget": "4000"}).context
    assert not Recruitment.objects.exists()
    for _ in range(2):
        assert signed_in.post(path, terms).status_code == 302
    assert list(Recruitment.objects.values_list("reward", "budget")) == [(300, 4000)]


@on("prolific")
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"reward": "1.00"}, "Pay at least £1.50"),
        ({"reward": "1.505"}, "2 decimal places"),
        ({"budget": "3.99"}, "costs £4.00 with fees"),
        ({"filters": "{"}, "JSON list"),
        ({"tasks": "2"}, "more tasks than the quiz"),
    ],
)
def test_bad_terms_are_refused_with_the_cause(signed_in, stand_in, changes, message):
    campaign_with(3, plain(quiz_size=2))
    terms = filled(signed_in, "prolific", **changes)
    assert message in signed_in.post(f"{CROWDS}new/prolific/", terms).text


@on_platforms
def test_without_keys_the_page_names_the_settings_and_calls_nobody(
    signed_in, crowd, stand_in, settings
):
    campaign_with(3, plain())
    settings.PROLIFIC_TOKEN = settings.MTURK_ACCESS_KEY_ID = ""
    page = signed_in.post(f"{CROWDS}new/{crowd}/", filled(signed_in, crowd))
    assert re.search("The operator sets (PROLIFIC_TOKEN|MTURK_ACCESS_KEY_ID)", page.text)
    assert not stand_in.calls


@on("link", "team")
def test_a_link_is_made_at_once(signed_in, crowd, stand_in):
    campaign_with(3, plain())
    path = f"{CROWDS}new/{crowd}/"
    if crowd == "link":
        bad = filled(signed_in, crowd, completion="javascript:alert(1)")
        assert "starts with https" in signed_in.post(path, bad).text
    page = signed_in.post(path, filled(signed_in, crowd, completion="C1"), follow=True)
    assert Recruitment.objects.get().address in page.text


@on_platforms
def test_no_key_reaches_a_page_or_a_log_and_no_id_reaches_the_ledger(signed_in, study, caplog):
    study.launch()
    sitting = study.finish("Wsecret1")
    key, study.stand_in.key = study.stand_in.key, "revoked"
    study.reconcile()
    assert "refused" in study.recruitment.problem
    page = study.recruitment.get_absolute_url()
    for path in (CROWDS, page, f"{CROWDS}sittings/{sitting.pk}/", f"{page}ledger.csv"):
        text = signed_in.get(path).text
        assert key not in text + caplog.text
    (row,) = csv.DictReader(io.StringIO(text))
    assert (row["annotator"], row["amount"]) == (f"worker {sitting.annotator_id}", "1.50")
    assert "Wsecret1" not in text
    assert sitting.remote_id not in text


@on("prolific")
def test_an_owner_can_stop_the_spending_but_only_an_admin_can_spend(client, study):
    page = study.launch(review_hours=1).get_absolute_url()
    sitting = f"{CROWDS}sittings/{study.finish('W1').pk}/"
    for role in ("reviewer", "owner"):
        user = User.objects.create(username=role)
        study.project.members.create(user=user, role=role)
        client.force_login(user)
        statuses = {client.get(p).status_code for p in (CROWDS, page, sitting, f"{page}ledger.csv")}
        assert statuses == {200 if role == "owner" else 404}
    assert client.get(f"{CROWDS}new/prolific/").status_code == 403
    assert client.post(page, {"action": "pause"}).status_code == 302
    for path, action in [(page, "resume"), (page, "budget"), (sitting, "pay"), (sitting, "bonus")]:
        assert client.post(path, {"action": action}).status_code == 403
    assert Recruitment.objects.get().state == "paused"


@on("prolific")
def test_an_admin_tops_up_gives_a_bonus_and_settles_a_doubt_on_the_pages(signed_in, study):
    page = study.launch(review_hours=1).get_absolute_url()
    sitting = f"{CROWDS}sittings/{study.finish('W1').pk}/"
    short = {"action": "reject", "reason": "Too short to send.", "category": "OTHER"}
    assert signed_in.post(sitting, short).text.count("Too short to send.") == 1
    signed_in.post(sitting, {"action": "pay"})
    signed_in.post(page, {"action": "pause"})
    Sitting.objects.update(seconds=1800)
    assert "Top up by £1.50" in signed_in.get(page).text
    signed_in.post(page, {"action": "top-up", "sum": 150})
    study.stand_in.planned["POST bulk-bonus-payments/ID/pay"] = [Fault.ERROR]
    study.reconcile(2)
    assert "needs a look" in signed_in.get(page).text
    assert "It was not paid" in signed_in.get(sitting).text
    signed_in.post(sitting, {"action": "send-again", "payment": Payment.objects.latest("pk").pk})
    for amount in ("0.25", "9"):
        token = signed_in.get(sitting).context["token"]
        signed_in.post(
            sitting, {"action": "bonus", "amount": amount, "reason": "Ta", "token": token}
        )
    signed_in.post(sitting, {"action": "cancel", "payment": Payment.objects.latest("pk").pk})
    study.reconcile(3)
    assert study.ledger() == [("reward", 150), ("bonus", 150), ("bonus", 25)]
    signed_in.post(sitting, {"action": "erase"})
    assert "W1<" not in signed_in.get(page).text
