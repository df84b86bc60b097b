"""Simulated people who use a failing site over HTTP, and keep note of what it acknowledged."""

import random
import re
import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import requests

from annotation.crowds.standins.server import StandIn

BONUS = 25


@dataclass
class Visitors:
    site: str
    truths: Mapping[str, str]  # by context
    deadline: float
    # By the task's token: the ending picked best, and when the site said that it had the answer.
    acknowledged: dict[str, tuple[str, float]] = field(default_factory=dict)

    def send(self, address: str, body: Any = None, bearer: str = "") -> requests.Response:
        """Again and again while the site is away, as the annotator's page does."""
        headers = {"Authorization": f"Bearer {bearer}"} if bearer else {}
        while time.monotonic() < self.deadline:
            try:
                method = "GET" if body is None else "POST"
                reply = requests.request(method, address, json=body, headers=headers, timeout=30)
                if reply.status_code < 500:
                    return reply
            except requests.RequestException:
                pass
            time.sleep(0.5)
        raise TimeoutError(f"{address} never answered.")

    def rate(self, address: str, rng: random.Random, thinking: float) -> dict[str, Any]:
        """One sitting. Returns the way out."""
        while not (found := re.search('data-pass="([^"]+)"', self.send(address).text)):
            time.sleep(1)  # the place has been taken before the site has heard of the study
        body: dict[str, Any] = {"consent": True}
        picked = ""
        while True:
            reply = self.send(f"{self.site}/api/v1/turn/", body, found[1])
            reply.raise_for_status()
            if picked:
                self.acknowledged[body["answer"]["token"]] = picked, time.monotonic()
            if not (task := reply.json()["task"]):
                return dict(reply.json()["exit"] or {})
            time.sleep(rng.uniform(0, 2 * thinking))
            endings = task["endings"]
            picked = rng.choice(endings) if rng.random() < 0.2 else self.truths[task["context"]]
            best = endings.index(picked)
            ratings = ["likely" if ending == picked else "unlikely" for ending in endings]
            answer = {"ratings": ratings, "best": best, "second": (best + 1) % len(endings)}
            body = {"answer": answer | {"token": task["token"]}}

    def rate_for_pay(
        self, name: str, platform: StandIn, rng: random.Random, thinking: float
    ) -> None:
        while (place := platform.accept(name)) is None:
            if time.monotonic() > self.deadline:
                raise TimeoutError("No place was offered.")
            time.sleep(0.5)
        way = self.rate(place[1], rng, thinking)
        requests.get(way["url"], cookies={"sitting": place[0]}, timeout=30).raise_for_status()

    def act_as_admin(self, project: str, token: str, platform: StandIn) -> bool:
        """Give each paid sitting a bonus, and settle doubts. True when nothing is left to do."""
        api = f"{self.site}/api/v1/projects/{project}/"
        sittings = self.send(f"{api}sittings/?status=approved&limit=1000", None, token).json()
        settled = len(sittings["results"]) == len(platform.finished)
        for sitting in sittings["results"]:
            bonuses = [payment for payment in sitting["payments"] if payment["kind"] == "bonus"]
            settled &= [payment["state"] for payment in bonuses] == ["paid"]
            if not bonuses:
                key = str(uuid.uuid5(uuid.NAMESPACE_OID, sitting["remote_id"]))
                bonus = {"amount": BONUS, "reason": "Thank you.", "token": key}
                self.send(f"{api}sittings/{sitting['id']}/bonus/", bonus, token)
            elif bonuses[0]["needs_a_person"]:
                listed = {entry.sitting for entry in platform.ledger if entry.kind == "bonus"}
                said = {"was_paid": sitting["remote_id"] in listed}
                self.send(f"{api}payments/{bonuses[0]['id']}/resolve/", said, token)
        return bool(settled)
