"""Simulated workers, who use the site over HTTP as a browser does, but read the answer key."""

import re
from dataclasses import dataclass
from enum import StrEnum
from typing import Any
from urllib.parse import urljoin

import requests

from annotation.crowds.standins.server import StandIn
from annotation.models import Lease
from hellaswag.seeds import derive_rng
from hellaswag.simulation import Profile, simulate_answer


class Habit(StrEnum):
    CAREFUL = "careful"
    RANDOM = "random"
    LEAVES = "leaves"  # gives the place back after three tasks
    DECLINES = "declines"  # to consent


@dataclass(frozen=True)
class Worker:
    name: str
    habit: Habit = Habit.CAREFUL

    def sit(self, stand_in: StandIn) -> bool:
        """Take a place and see it through. False when none is on offer, or open."""
        if (accepted := stand_in.accept(self.name)) is None:
            return False
        sitting, address = accepted
        way = self.work(address)
        if not way or not way.get("url"):
            stand_in.give_back(sitting)
        elif way["fields"]:
            requests.post(way["url"], way["fields"], timeout=60).raise_for_status()
        else:
            requests.get(way["url"], cookies={"sitting": sitting}, timeout=60).raise_for_status()
        return way is not None

    def work(self, address: str) -> dict[str, Any] | None:
        """The way back that the page offers: empty for someone who leaves, None if refused."""
        page = requests.get(address, timeout=60).text
        if not (found := re.search(r'data-url="([^"]+)" data-pass="([^"]+)"', page)):
            return None
        url, headers = urljoin(address, found[1]), {"Authorization": f"Bearer {found[2]}"}
        body: dict[str, Any] = {"decline" if self.habit == Habit.DECLINES else "consent": True}
        while True:
            response = requests.post(url, json=body, headers=headers, timeout=60)
            response.raise_for_status()
            reply = response.json()
            if not reply["task"] or (self.habit == Habit.LEAVES and reply["answered"] >= 3):
                return dict(reply["exit"] or {})
            body = {"answer": self._answer(reply["task"]["token"])}

    def _answer(self, token: str) -> dict[str, Any]:
        lease = Lease.objects.select_related("showing").get(token=token)
        ratings, best, second = simulate_answer(
            Profile.RANDOM if self.habit == Habit.RANDOM else Profile.CAREFUL,
            lease.endings,
            lease.order.index(0),
            derive_rng(self.name, *lease.endings),
            vetted=True,
        )
        return {"token": token, "ratings": ratings, "best": best, "second": second}
