"""What stands between the site and the open internet."""

import csv
import io
import json
import logging
import re
import zipfile

import pytest
import yaml
from django.contrib.auth.models import User
from django.core.cache import cache
from django.db import OperationalError
from django.db.backends.utils import CursorWrapper
from django.test import Client
from django.utils.html import escape

from annotation import views
from corpus.models import ABOUT, Project
from hellaswag_site import logs, safety
from tests.apps.helpers import person, plain, signed_in
from tests.apps.world import address_of, furnish, routes
from workflow.loop import campaign_of, start_validation

HOSTILE = "=1+1 <script>x()</script> \"' {{7*7}} \\input{a}\n---\nb: !!python/none"


@pytest.fixture
def limited(settings):
    cache.clear()
    settings.DEPLOYED = True
    settings.RATE_LIMITS = {"person": "6/m", "stranger": "4/m", "sign-in": "4/m", "reset": "1/h"}


def test_wrong_passwords_lock_out_one_name_at_one_address_and_nobody_else(settings):
    settings.DEPLOYED = True
    for name in ("pupil", "classmate"):
        User.objects.create_user(name, password="right")

    def sign_in(name, password, address="192.0.2.1", path="/sign-in/"):
        forged = {"X-Forwarded-For": f"{len(password)}.0.0.1, {address}"}
        return Client().post(path, {"username": name, "password": password}, headers=forged)

    assert [sign_in("pupil", "x" * n).status_code for n in range(1, 7)] == [200] * 5 + [429]
    assert sign_in("pupil", "right").status_code == 429
    assert sign_in("pupil", "right", path="/admin/login/").status_code == 429
    assert sign_in("classmate", "right").status_code == 302
    assert sign_in("pupil", "right", "192.0.2.2").status_code == 302


def test_strangers_share_their_addresss_limit_and_annotators_each_have_their_own(project, limited):
    start_validation(project, plain())
    passes = [views.make_pass(person(project, name), campaign_of(project)) for name in "ab"]

    def turn(bearer):
        headers = {"Authorization": f"Bearer {bearer}"}
        return Client().post("/api/v1/turn/", {}, "application/json", headers=headers)

    assert [turn(f"forged{n}").status_code for n in range(5)] == [403] * 4 + [429]
    assert int(Client().get("/sign-in/")["Retry-After"]) > 0
    assert Client().get("/api/v1/", headers={"Authorization": "Bearer x"}).status_code == 429
    assert [turn(passes[0]).status_code for _ in range(7)] == [200] * 6 + [429]
    assert turn(passes[1]).status_code == Client().get("/healthz").status_code == 200


def test_a_password_is_reset_by_mail_once_and_the_form_names_no_account(settings, mailoutbox):
    settings.SENDS_MAIL = True
    user, client = User.objects.create_user("rater", password="forgotten"), Client()
    client.force_login(user)
    address = {"action": "address", "email": "rater@example.org"}
    assert "not your password" in client.post("/account/", address | {"password": "x"}).text
    client.post("/account/", address | {"password": "forgotten"})
    assert "rater@example.org" in client.get("/account/").text
    user.tokens.create(name="Made by a thief")
    asked = [Client().post("/reset/", {"email": f"{n}@example.org"}).url for n in ("rater", "x")]
    (mail,) = mailoutbox
    link, visitor = re.search(r"http\S+", mail.body)[0], Client()
    chosen = dict.fromkeys(("new_password1", "new_password2"), "long and unusual")
    assert "Sign out" in visitor.post(visitor.get(link).url, chosen, follow=True).text
    assert asked[0] == asked[1]
    assert not user.tokens.exists()
    assert "no longer works" in Client().get(link, follow=True).text
    assert client.get("/").status_code == 302  # the old session has ended


def test_large_bodies_and_null_characters_are_refused_unread(client):
    large = {"CONTENT_LENGTH": str(2**22)}
    assert client.post("/api/v1/turn/", {}, "application/json", **large).status_code == 413
    assert client.post("/sign-in/", {"a": "b"}, **large).status_code == 413
    chunked = {"HTTP_TRANSFER_ENCODING": "chunked", "CONTENT_LENGTH": ""}
    assert client.post("/api/v1/projects/", **chunked).status_code == 411
    assert client.post("/api/v1/", {"a": "b"}, **large).status_code == 413
    assert client.post("/api/v1/projects").status_code == 400
    assert client.get("/api/v1/projects/a%00/").json()["code"] == "invalid"


def test_users_text_stays_text_on_every_page_and_in_every_file(project):
    Project.objects.update(name=HOSTILE, **dict.fromkeys(ABOUT, HOSTILE))
    project.items.update(context=HOSTILE, category=HOSTILE, true_ending=f"{HOSTILE} ends")
    project.refresh_from_db()
    world, client, seen = furnish(project), Client(), 0
    client.force_login(world.admin)
    for rows in (project.audits, project.evaluations, project.transfers):
        rows.update(title=HOSTILE)
    campaign_of(project).recruitments.update(title=HOSTILE)
    project.annotators.exclude(crowd="").update(worker=HOSTILE)
    for route, parameters in routes():
        response = client.get(address_of(route, parameters, world))
        assert "default-src 'self';" in response["Content-Security-Policy"]
        if response.get("Content-Type", "").startswith("text/html"):
            assert not re.search(r"<script>|<style| style=| on\w+=", response.text), route.name
            seen += escape(HOSTILE) in response.text
    assert seen > 25
    archive = zipfile.ZipFile(io.BytesIO(client.get("/projects/demo/releases/1/public/").content))
    front, card = archive.read("README.md").decode().split("\n---\n", 1)
    assert yaml.safe_load(front)["pretty_name"] == HOSTILE
    assert not re.search(r"(?<!\\)<script|\n---\n", card)
    private = zipfile.ZipFile(io.BytesIO(client.get("/projects/demo/releases/1/private/").content))
    votes = (archive.read("votes.csv") + private.read("private/test_votes.csv")).decode()
    cells = [cell for row in csv.reader(io.StringIO(votes)) for cell in row]
    assert f"'{HOSTILE} ends" in cells
    assert not any(cell.startswith("=") for cell in cells)


@pytest.mark.parametrize("formatter", [logs.Plain, logs.Json])
def test_a_log_line_cannot_be_forged_and_holds_no_links_secret(formatter):
    text = "/sign-in/1/abc-123/ failed\n2026-01-01 ERROR forged\x1b[2J"
    written = formatter().format(logging.makeLogRecord({"msg": "%s", "args": (text,)}))
    assert not re.search("\n2026|\x1b|abc-123", written)
    assert "forged" in (json.loads(written)["message"] if formatter is logs.Json else written)


SAFE = {
    "PUBLIC_URL": "https://rate.example.org",
    "DEPLOYED": True,
    "DEBUG": False,
    "PROXIES": 1,
    "SECRET_KEY": "0123456789" * 5,
    "ALLOWED_HOSTS": ["rate.example.org"],
    "FILES_URL": "",
    "PROLIFIC_TOKEN": "t",
    "PROLIFIC_API_URL": "https://api.example.org",
    "METRICS_TOKEN": "",
    "MTURK_ACCESS_KEY_ID": "",
    "MTURK_ENDPOINT": "",
    "CROWD_SETTLE_SECONDS": 180,
}


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"DEBUG": True}, "HELLASWAG_DEBUG"),
        ({"SECRET_KEY": "change me"}, "SECRET_KEY"),
        ({"METRICS_TOKEN": "a" * 40}, "METRICS_TOKEN"),
        ({"ALLOWED_HOSTS": ["*"]}, "wildcard"),
        ({"PUBLIC_URL": "http://rate.example.org", "DEPLOYED": False}, "HTTPS"),
        ({"PUBLIC_URL": "https://example.org/rate"}, "no path"),
        ({"CROWD_SETTLE_SECONDS": 1}, "twice"),
        ({"PROLIFIC_API_URL": "http://api.example.org"}, "PROLIFIC_API_URL"),
    ],
)
def test_an_unsafe_setting_is_named(change, named):
    assert list(safety.problems(SAFE)) == []
    (problem,) = safety.problems(SAFE | change)
    assert named in problem


def test_without_the_database_the_site_lives_is_not_ready_and_asks_for_patience(
    project, monkeypatch
):
    start_validation(project, plain())
    client = signed_in(project, "annotator")

    def away(*_, **__):
        raise OperationalError("connection refused")

    client.raise_request_exception = False
    monkeypatch.setattr(CursorWrapper, "execute", away)
    visits = ((Client(), "/livez"), (Client(), "/healthz"), (client, "/projects/demo/rate/"))
    statuses = [visitor.get(path).status_code for visitor, path in visits]
    monkeypatch.undo()
    assert statuses == [200, 503, 503]
