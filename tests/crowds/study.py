import re
import uuid
from dataclasses import asdict
from datetime import timedelta
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
import requests
from django.db.models import F
from django.test import Client

from annotation.crowds import budgets, decisions, recruitments
from annotation.crowds.reconciling import reconcile
from annotation.models import Lease, Recruitment, Sitting, Vote
from tests.apps.helpers import answer, plain
from tests.support import texts
from workflow.rehearsal.copying import restore


def on(*crowds):
    return pytest.mark.parametrize("crowd", crowds, indirect=True)


on_platforms = on("mturk", "prolific")
on_all = on("mturk", "prolific", "link", "team")


def campaign_with(items, policy):
    rows = [
        {"context": row["context"], "true_ending": row["ending"], "category": row["category"]}
        | {"opening": "", "source": row["source_id"]}
        | {"wrong": [f"Wrong {n} {letter}." for letter in "abcdefgh"]}
        for n, row in enumerate(texts.rows(items))
    ]
    return restore({"name": "", "items": rows, "policy": asdict(policy), "texts": {}, "keyed": []})


def changed(address, **parameters):
    url = urlsplit(address)
    return f"{url.path}?{urlencode(dict(parse_qsl(url.query)) | parameters)}"


class Visit:
    """One tab of a worker's browser. It keeps no cookie."""

    def __init__(self, address, remote_id=""):
        self.address, self.remote_id = changed(address), remote_id
        self.page = Client().get(self.address)
        found = re.search(r'data-pass="([^"]+)"', self.page.text)
        self.bearer = found and found[1]

    @property
    def sitting(self):
        return Sitting.objects.get(pk=self.bearer.split(":")[0].split(".")[2])

    def post(self, **body):
        headers = {"Authorization": f"Bearer {self.bearer}"}
        self.reply = (
            Client().post("/api/v1/turn/", body, "application/json", headers=headers).json()
        )
        return self.reply

    def answer(self, token, **options):
        given = asdict(answer(Lease.objects.get(token=token), **options))
        return self.post(answer={k: v for k, v in given.items() if k != "seconds"})

    def work(self, most=1000, **options):
        self.post(consent=True)
        while self.reply["task"] and self.reply["answered"] < most:
            self.answer(self.reply["task"]["token"], **options)
        return self

    def submit(self):
        way = self.reply["exit"]
        if way["fields"]:
            requests.post(way["url"], way["fields"]).raise_for_status()
        else:
            requests.get(way["url"], cookies={"sitting": self.remote_id}).raise_for_status()
        return self


class Study:
    def __init__(self, crowd, stand_in, admin):
        self.crowd, self.stand_in, self.admin = crowd, stand_in, admin

    def launch(self, items=12, policy=None, passes=2, **terms):
        self.campaign = campaign_with(items, policy or plain(1))
        self.project = self.campaign.project
        if self.stand_in:
            terms = {"minutes": 3, "reward": 150, "budget": 5000, "at_once": 3} | terms
        else:
            options = {"parameter": "id", "completion": "DONE", "places": 3}
            terms["options"] = options | terms.get("options", {})
        terms = {"title": "Endings", "description": "Read & rate.", "tasks": 3} | terms
        self.recruitment = Recruitment(campaign=self.campaign, crowd=self.crowd, **terms)
        if self.stand_in:
            recruitments.quote(self.recruitment, 0)
        recruitments.launch(self.recruitment, self.admin)
        self.reconcile(passes)
        return self.recruitment

    def reconcile(self, passes=1):
        for _ in range(passes if self.stand_in else 0):
            reconcile(self.recruitment)

    def arrive(self, worker):
        if self.stand_in:
            accepted = self.stand_in.accept(worker)
            return accepted and Visit(accepted[1], accepted[0])
        if self.crowd == "team":
            return Visit(Client().post(self.recruitment.path, {"name": worker})["Location"])
        return Visit(f"{self.recruitment.path}?id={worker}")

    def finish(self, worker, **options):
        """A whole sitting, submitted and reconciled."""
        visit = self.arrive(worker).work(**options)
        if self.stand_in:
            visit.submit()
        self.reconcile(2)
        return visit.sitting

    def bonus(self, sitting, amount=50, token=None):
        decisions.give_bonus(sitting, amount, "Thanks.", token or uuid.uuid4(), self.admin)
        return sitting.payments.latest("pk")

    def let_time_run_out(self):
        Sitting.objects.update(started_at=F("started_at") - timedelta(hours=1))

    def end(self):
        recruitments.end(self.recruitment, self.admin)
        self.reconcile(4)
        self.recruitment.refresh_from_db()
        return self.recruitment.state

    def standings(self):
        return set(Vote.objects.values_list("standing", flat=True))

    def ledger(self):
        return [(entry.kind, entry.amount) for entry in self.stand_in.ledger]

    def spending(self):
        return budgets.spending(self.recruitment)
