"""Prolific's REST API and webhooks, and a participant's side of a study."""

import base64
import hmac
import json
import math
import re
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from html import escape
from typing import Any
from urllib.parse import urlencode, urlsplit

import requests

from annotation.crowds.standins.server import (
    Refusal,
    Request,
    Response,
    StandIn,
    as_json,
    require,
)

Json = dict[str, Any]
_API = "/api/v1/"
_ID = re.compile(r"[0-9a-f]{24}")
_TAKING_A_PLACE = ("ACTIVE", "AWAITING REVIEW", "APPROVED")
_REQUIRED = (
    *("name", "description", "external_study_url", "prolific_id_option", "reward"),
    *("total_available_places", "estimated_completion_time", "completion_codes"),
)
_MOVES = {
    "PUBLISH": (("UNPUBLISHED",), "ACTIVE"),
    "PAUSE": (("ACTIVE",), "PAUSED"),
    "START": (("PAUSED",), "ACTIVE"),
    "STOP": (("ACTIVE", "PAUSED"), "STOPPED"),
}


def _new_id() -> str:
    return secrets.token_hex(12)


def _fee(amount: int) -> int:
    return round(amount / 3)


def _now() -> str:
    return datetime.now(UTC).isoformat()


class ProlificStandIn(StandIn):
    name = "Prolific"

    def __init__(self, seed: int = 0, balance: int = 1_000_000) -> None:
        super().__init__(seed, balance)
        self.workspace = _new_id()
        self.secret = secrets.token_urlsafe()
        self.studies: dict[str, Json] = {}
        self.submissions: dict[str, Json] = {}
        self.subscriptions: dict[str, Json] = {}
        self.events: list[Json] = []  # not yet delivered
        self.bonus_delay = 0.0  # seconds before a paid bonus is listed
        self._batches: dict[str, list[tuple[str, int]]] = {}
        self._routes: dict[str, Callable[[Json, str], Json | Response]] = {
            "GET workspaces/ID/balance": self._funds,
            "POST study-cost-calculator": self._cost,
            "GET studies": self._list_studies,
            "POST studies": self._create,
            "GET studies/ID": self._study,
            "PATCH studies/ID": self._enlarge,
            "POST studies/ID/transition": self._move_study,
            "GET submissions": self._list_submissions,
            "GET submissions/ID": self._submission,
            "POST submissions/ID/transition": self._review,
            "POST submissions/ID/request-return": self._request_return,
            "POST submissions/bonus-payments": self._prepare_bonuses,
            "POST bulk-bonus-payments/ID/pay": self._pay_bonuses,
            "POST hooks/secrets": self._replace_secret,
            "GET hooks/subscriptions": self._list_subscriptions,
            "POST hooks/subscriptions": self._subscribe,
            "POST hooks/subscriptions/ID": self._confirm,
        }

    def settings(self) -> Json:
        return {
            "PROLIFIC_API_URL": f"{self.address}{_API}".rstrip("/"),
            "PROLIFIC_APP_URL": self.address,
            "PROLIFIC_TOKEN": self.key,
            "PROLIFIC_WORKSPACE": self.workspace,
            "PROLIFIC_PROJECT": "",
            "PROLIFIC_WEBHOOK_SECRET": self.secret,
        }

    def operation(self, request: Request) -> str | None:
        if not request.path.startswith(_API):
            return None
        return f"{request.method} {_ID.sub('ID', request.path.removeprefix(_API)).rstrip('/')}"

    def call(self, operation: str, request: Request) -> Response:
        given = request.headers.get("Authorization")
        require(given == f"Token {self.key}", f"{given} is not valid.", status=401)
        require(operation in self._routes and request.path[-1] == "/", "Not found.", status=404)
        found = _ID.search(request.path)
        result = self._routes[operation](request.query | request.json(), found[0] if found else "")
        return result if isinstance(result, Response) else as_json(result)

    def failure(self, refusal: Refusal) -> Response:
        error = {"status": refusal.status, "error_code": 0, "title": "", "detail": [str(refusal)]}
        return as_json({"error": error}, refusal.status)

    def _list(self, rows: list[Json], given: Json) -> Json:
        page, size = int(given.get("page", 1)), min(self.page_size, int(given.get("page_size", 20)))
        results = rows[(page - 1) * size : page * size]
        require(results or page == 1, "Invalid page.", status=404)
        following = f"{self.address}/?page={page + 1}" if page * size < len(rows) else None
        return {"results": results, "_links": {"next": {"href": following}}}

    def _funds(self, _given: Json, workspace: str) -> Json:
        require(workspace == self.workspace, "Not found.", status=404)
        return {"available_balance": self.balance, "currency_code": "GBP"}

    def _cost(self, given: Json, _id: str) -> Json:
        each = given["reward"] + _fee(given["reward"])
        return {"total_cost": each * given["total_available_places"]}

    def _taken(self, study: str) -> list[Json]:
        rows = self.submissions.values()
        return [s for s in rows if s["study_id"] == study and s["status"] in _TAKING_A_PLACE]

    def _study(self, _given: Json, pk: str) -> Json:
        require(pk in self.studies, "Not found.", status=404)
        study, statuses = self.studies[pk], [s["status"] for s in self._taken(pk)]
        full = len(statuses) >= study["total_available_places"] and "ACTIVE" not in statuses
        if study["status"] == "STOPPED" or (full and study["status"] == "ACTIVE"):
            ended = "AWAITING REVIEW" if "AWAITING REVIEW" in statuses else "COMPLETED"
            return study | {"status": ended}
        return study

    def _list_studies(self, given: Json, _id: str) -> Json:
        return self._list([self._study({}, pk) for pk in self.studies], given)

    def _create(self, given: Json, _id: str) -> Response:
        for name in _REQUIRED:
            require(given.get(name), f"{name} is required.")
        minutes = given["estimated_completion_time"]
        least = 2 + 2 * minutes + 2 * math.sqrt(minutes)
        require(given.get("maximum_allowed_time", least) >= least, "Too little time is allowed.")
        require(isinstance(given["reward"], int), "The reward is in pence.")
        require(given["reward"] * 60 >= 600 * minutes, "The reward is under the minimum.")
        codes = [code["code"] for code in given["completion_codes"]]
        require(len(set(codes)) == len(codes), "Completion codes must differ.")
        study = given | {"id": _new_id(), "status": "UNPUBLISHED"}
        self.studies[study["id"]] = study
        return as_json(study, 201)

    def _enlarge(self, given: Json, pk: str) -> Json:
        places = given["total_available_places"]
        require(set(given) == {"total_available_places"}, "Only the places can change.")
        require(places >= self._study({}, pk)["total_available_places"], "Places can only rise.")
        self.studies[pk]["total_available_places"] = places
        return self._study({}, pk)

    def _move_study(self, given: Json, pk: str) -> Json:
        before, after = _MOVES[given["action"]]
        study = self._study({}, pk)
        require(study["status"] in before, f"The study is {study['status']}.")
        if given["action"] == "PUBLISH":
            require(self._cost(study, "")["total_cost"] <= self.balance, "Insufficient funds.")
        self.studies[pk]["status"] = after
        return self._study({}, pk)

    def _submission(self, _given: Json, pk: str) -> Json:
        require(pk in self.submissions, "Not found.", status=404)
        found = self.submissions[pk]
        listed = [amount for amount, due in found["bonuses"] if due <= time.monotonic()]
        return found | {"bonus_payments": listed}

    def _list_submissions(self, given: Json, _id: str) -> Json:
        kept = ("id", "status", "started_at", "completed_at")
        rows = [
            {name: s[name] for name in kept}
            | {"participant_id": s["participant"], "study_code": s["entered_code"]}
            for s in self.submissions.values()
            if s["study_id"] == given["study"]
        ]
        return self._list(rows, given)

    def set_status(self, pk: str, status: str) -> None:
        with self.lock:
            self.submissions[pk]["status"] = status
            participant = self.submissions[pk]["participant"]
            event = {"resource_id": pk, "participant_id": participant, "status": status}
            self.events.append({"event_type": "submission.status.change", "id": _new_id(), **event})

    def _review(self, given: Json, pk: str) -> Json:
        found = self._submission({}, pk)
        if (given["action"], found["status"]) == ("APPROVE", "APPROVED"):
            return found
        require(found["status"] == "AWAITING REVIEW", f"The submission is {found['status']}.")
        if given["action"] == "APPROVE":
            reward = self.studies[found["study_id"]]["reward"]
            self.charge(pk, "reward", reward, _fee(reward))
        else:
            require(len(given["message"]) >= 100, "The message needs 100 characters.")
            require(given["rejection_category"], "A category is required.")
        self.set_status(pk, "APPROVED" if given["action"] == "APPROVE" else "REJECTED")
        return self._submission({}, pk)

    def _request_return(self, given: Json, pk: str) -> Json:
        require(given["request_return_reasons"], "A reason is required.")
        self.submissions[self._submission({}, pk)["id"]]["return_requested"] = _now()
        return self._submission({}, pk)

    def _prepare_bonuses(self, given: Json, _id: str) -> Response:
        lines = [line.split(",") for line in given["csv_bonuses"].splitlines()]
        for pk, _ in lines:
            require(self._submission({}, pk)["study_id"] == given["study_id"], "Another study's.")
        batch = _new_id()
        self._batches[batch] = [(pk, round(float(pounds) * 100)) for pk, pounds in lines]
        amount = sum(pence for _, pence in self._batches[batch])
        fees = sum(_fee(pence) for _, pence in self._batches[batch])
        sums = {"amount": amount, "fees": fees, "vat": 0, "total_amount": amount + fees}
        return as_json({"id": batch, **sums}, 201)

    def _pay_bonuses(self, _given: Json, batch: str) -> Response:
        """Each call pays, as the real one does."""
        require(batch in self._batches, "Not found.", status=404)
        for pk, pence in self._batches[batch]:
            self.charge(pk, "bonus", pence, _fee(pence))
            self.submissions[pk]["bonuses"].append((pence, time.monotonic() + self.bonus_delay))
        return Response(202)

    def _replace_secret(self, _given: Json, _id: str) -> Response:
        self.secret = secrets.token_urlsafe()
        return as_json({"value": self.secret}, 201)

    def _list_subscriptions(self, _given: Json, _id: str) -> Json:
        return {"results": [row for row in self.subscriptions.values() if row["is_enabled"]]}

    def _subscribe(self, given: Json, _id: str) -> Response:
        require(urlsplit(given["target_url"]).hostname == "127.0.0.1", "It calls loopback only.")
        row: Json = given | {"id": _new_id(), "is_enabled": False}
        self.subscriptions[row["id"]] = row
        return as_json(row, 201, {"X-Hook-Secret": row["id"][::-1]})

    def _confirm(self, given: Json, pk: str) -> Json:
        require(pk in self.subscriptions and given["secret"] == pk[::-1], "The secret is wrong.")
        self.subscriptions[pk]["is_enabled"] = True
        return self.subscriptions[pk]

    def signed(self, event: Json) -> tuple[bytes, dict[str, str]]:
        body = json.dumps({name: value for name, value in event.items() if name != "id"}).encode()
        timestamp = str(int(time.time()))
        digest = hmac.digest(self.secret.encode(), timestamp.encode() + body, "sha256")
        return body, {
            "X-Event-ID": event["id"],
            "X-Prolific-Request-Timestamp": timestamp,
            "X-Prolific-Request-Signature": base64.b64encode(digest).decode(),
        }

    def deliver(self) -> list[int]:
        """Send each waiting event twice, out of order. Returns the statuses of the replies."""
        with self.lock:
            events, self.events = self._rng.sample(self.events * 2, 2 * len(self.events)), []
            subscriptions = self._list_subscriptions({}, "")["results"]
        statuses = []
        for event in events:
            for row in (row for row in subscriptions if row["event_type"] == event["event_type"]):
                body, headers = self.signed(event)
                with suppress(requests.RequestException):
                    reply = requests.post(row["target_url"], body, headers=headers, timeout=10)
                    statuses.append(reply.status_code)
        return statuses

    def _offers(self, worker: str) -> list[Json]:
        def may_take(pk: str) -> bool:
            study, rows = self._study({}, pk), self.submissions.values()
            mine = sum(s["participant"] == worker and s["study_id"] == pk for s in rows)
            most = study.get("submissions_config", {}).get("max_submissions_per_participant", 1)
            has_room = len(self._taken(pk)) < study["total_available_places"]
            return bool(study["status"] == "ACTIVE" and has_room and (most < 0 or mine < most))

        return [study for pk, study in self.studies.items() if may_take(pk)]

    def accept(self, worker: str) -> tuple[str, str] | None:
        with self.lock:
            if not (offers := self._offers(worker)):
                return None
            study, pk = offers[0], _new_id()
            ids = {"id": pk, "study_id": study["id"], "participant": worker, "bonuses": []}
            blank = dict.fromkeys(("completed_at", "entered_code", "return_requested"))
            self.submissions[pk] = ids | blank | {"started_at": _now()}
            self.set_status(pk, "ACTIVE")
            values = {"PROLIFIC_PID": worker, "STUDY_ID": study["id"], "SESSION_ID": pk}
            return pk, re.sub(r"{{%(\w+)%}}", lambda m: values[m[1]], study["external_study_url"])

    def give_back(self, sitting: str) -> None:
        if self.submissions[sitting]["status"] in ("ACTIVE", "AWAITING REVIEW"):
            self.set_status(sitting, "RETURNED")

    def browse(self, request: Request) -> Response:
        worker = request.query.get("worker", "participant1")
        require(worker.isalnum() and worker.isascii(), "An id has only letters and digits.")
        if request.path == "/submissions/complete":
            cookie = re.search(r"sitting=(\w+)", request.headers.get("Cookie", ""))
            return self._complete(cookie[1] if cookie else "", request.query.get("cc", ""))
        if request.path == "/accept" and (accepted := self.accept(worker)):
            return Response(
                302, "", {"Location": accepted[1], "Set-Cookie": f"sitting={accepted[0]}"}
            )
        return self.market(
            worker,
            [
                f"<p>{escape(study['name'])}, £{study['reward'] / 100:.2f}. "
                f"<a href='/accept?{urlencode({'worker': worker})}'>Take part</a>"
                for study in self._offers(worker)[:1]
            ],
        )

    def _complete(self, pk: str, code: str) -> Response:
        submission = self._submission({}, pk)
        require(submission["status"] == "ACTIVE", "You have no submission under way.")
        self.submissions[pk].update(entered_code=code, completed_at=_now())
        codes = self.studies[submission["study_id"]]["completion_codes"]
        entered = next((known for known in codes if known["code"] == code), None)
        if entered and entered["actions"][0]["action"] == "REQUEST_RETURN":
            self.set_status(pk, "RETURNED")  # its participants always do as they are asked
            return self.page("<h1>Your submission is returned</h1>")
        self.set_status(pk, "AWAITING REVIEW")
        self.finished.add(pk)
        kind = entered["code_type"] if entered else "unknown"
        return self.page(f"<h1>Your submission awaits review</h1><p>Its code is {escape(kind)}.")
