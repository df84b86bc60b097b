"""MTurk's requester API, as boto3 speaks it, and a worker's side of an ExternalQuestion HIT."""

import re
import secrets
import time
from collections.abc import Callable
from html import escape
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit
from xml.etree import ElementTree

from annotation.crowds.standins.server import (
    Refusal,
    Request,
    Response,
    StandIn,
    as_json,
    require,
)

Json = dict[str, Any]
_TARGET = "MTurkRequesterServiceV20170117."
_SCHEMA = (
    "{http://mechanicalturk.amazonaws.com/AWSMechanicalTurkDataSchemas/2006-07-14/"
    "ExternalQuestion.xsd}"
)
_TYPE = {"Content-Type": "application/x-amz-json-1.1"}


def _new_id() -> str:
    return f"3{secrets.token_hex(10).upper()}"


def _cents(dollars: str) -> int:
    require(re.fullmatch(r"\d+(\.\d{1,2})?", dollars), f"{dollars} is not a sum in dollars.")
    return round(float(dollars) * 100)


class MTurkStandIn(StandIn):
    name = "MTurk"

    def __init__(self, seed: int = 0, balance: int = 1_000_000) -> None:
        super().__init__(seed, balance)
        self.hits: dict[str, Json] = {}
        self.assignments: dict[str, Json] = {}  # accepted ones too, which the API never shows
        self.bonuses: list[Json] = []
        self.qualifications: dict[str, Json] = {}
        self._tokens: dict[str, str] = {}
        self._returned: list[Json] = []

    def settings(self) -> Json:
        return {
            "MTURK_ENDPOINT": self.address,
            "MTURK_SUBMIT_HOSTS": [self.address],
            "MTURK_ACCESS_KEY_ID": self.key,
            "MTURK_SECRET_ACCESS_KEY": self.key[::-1],
        }

    def operation(self, request: Request) -> str | None:
        return request.headers.get("X-Amz-Target", "").removeprefix(_TARGET) or None

    def call(self, operation: str, request: Request) -> Response:
        signed = f"AWS4-HMAC-SHA256 Credential={self.key}/"
        require(request.headers.get("Authorization", "").startswith(signed), "The key is invalid.")
        method: Callable[[Json], Json | None] | None = getattr(self, f"_{operation.lower()}", None)
        if method is None:
            raise Refusal(f"The stand-in has no {operation}.")
        return as_json(method(request.json()) or {}, headers=_TYPE)

    def failure(self, refusal: Refusal) -> Response:
        kind = {400: "RequestError", 429: "ThrottlingException"}.get(refusal.status, "ServiceFault")
        error = {"__type": kind, "Message": str(refusal), "TurkErrorCode": refusal.code}
        return as_json(error, 400 if refusal.status == 429 else refusal.status, _TYPE)

    def _list(self, key: str, rows: list[Json], given: Json) -> Json:
        require(1 <= given.get("MaxResults", 10) <= 100, "MaxResults is from 1 to 100.")
        start = int(given.get("NextToken", 0))
        page = rows[start : start + min(self.page_size, given.get("MaxResults", 10))]
        following = {"NextToken": str(start + len(page))} if page else {}
        return {key: page, "NumResults": len(page), **following}

    def _require_new(self, given: Json) -> None:
        token = given.get("UniqueRequestToken", "")
        require(len(token) <= 64, "The token is too long.")
        require(not token or token not in self._tokens, "This request has already been processed.")

    def _hit(self, given: Json) -> Json:
        require(given["HITId"] in self.hits, "The HIT does not exist.")
        return self.hits[given["HITId"]]

    def _taken(self, hit: Json) -> list[Json]:
        return [a for a in self.assignments.values() if a["HITId"] == hit["HITId"]]

    def _submitted(self, given: Json) -> Json:
        found = self.assignments.get(given["AssignmentId"], {})
        require("SubmitTime" in found, "The assignment does not exist.")
        return found

    def _getaccountbalance(self, _given: Json) -> Json:
        return {"AvailableBalance": f"{self.balance / 100:.2f}"}

    def _createhit(self, given: Json) -> Json:
        if earlier := self._tokens.get(given.get("UniqueRequestToken") or "none"):
            code = "AWS.MechanicalTurk.HitAlreadyExists"
            raise Refusal(f'The HIT with ID "{earlier}" already exists.', code)
        question = ElementTree.fromstring(given["Question"])
        url = question.findtext(f"{_SCHEMA}ExternalURL") or ""
        require(url.startswith(("https://", "http://127.0.0.1")), "ExternalURL must be HTTPS.")
        require(question.findtext(f"{_SCHEMA}FrameHeight"), "FrameHeight is required.")
        require(0 < len(given["Title"]) <= 128, "The title is too long.")
        require(0 < len(given["Description"]) <= 2000, "The description is too long.")
        require(len(given.get("QualificationRequirements", ())) <= 10, "Too many requirements.")
        for name in ("AssignmentDurationInSeconds", "LifetimeInSeconds"):
            require(30 <= given[name] <= 31_536_000, f"{name} is out of range.")
        cost = _cents(given["Reward"]) * given["MaxAssignments"]
        require(0 < cost <= self.balance, "Your account has insufficient funds.")
        expiry = time.time() + given["LifetimeInSeconds"]
        hit = given | {"HITId": _new_id(), "Expiration": expiry, "url": url}
        self.hits[hit["HITId"]] = hit
        self._tokens[given.get("UniqueRequestToken", "")] = hit["HITId"]
        return self._gethit(hit)

    def _gethit(self, given: Json) -> Json:
        hit = self._hit(given)
        pending = sum("SubmitTime" not in a for a in self._taken(hit))
        return {"HIT": hit | {"NumberOfAssignmentsPending": pending}}

    def _listhits(self, given: Json) -> Json:
        return self._list("HITs", list(self.hits.values()), given)

    def _createadditionalassignmentsforhit(self, given: Json) -> None:
        self._require_new(given)
        hit = self._hit(given)
        total = hit["MaxAssignments"] + given["NumberOfAdditionalAssignments"]
        code = "AWS.MechanicalTurk.InvalidMaximumAssignmentsIncrease"
        require(not hit["MaxAssignments"] < 10 <= total, "It cannot pass nine assignments.", code)
        hit["MaxAssignments"] = total
        self._tokens[given.get("UniqueRequestToken", "")] = hit["HITId"]

    def _updateexpirationforhit(self, given: Json) -> None:
        hit = self._hit(given)
        again = max(given["ExpireAt"], hit["Expiration"]) <= time.time()
        require(not again, "This request has already been processed.")
        hit["Expiration"] = max(given["ExpireAt"], time.time())

    def _listassignmentsforhit(self, given: Json) -> Json:
        rows = [a for a in self._taken(self._hit(given)) if "SubmitTime" in a]
        return self._list("Assignments", sorted(rows, key=lambda a: a["SubmitTime"]), given)

    def _getassignment(self, given: Json) -> Json:
        return {"Assignment": self._submitted(given)}

    def _approveassignment(self, given: Json) -> None:
        assignment = self._submitted(given)
        require(assignment["AssignmentStatus"] == "Submitted", "Its status must be Submitted.")
        hit = self._hit(assignment)
        reward, percent = _cents(hit["Reward"]), 20 if hit["MaxAssignments"] < 10 else 40
        self.charge(given["AssignmentId"], "reward", reward, max(1, round(reward * percent / 100)))
        assignment["AssignmentStatus"] = "Approved"

    def _rejectassignment(self, given: Json) -> None:
        assignment = self._submitted(given)
        require(assignment["AssignmentStatus"] == "Submitted", "Its status must be Submitted.")
        require(given["RequesterFeedback"], "Feedback is required.")
        assignment.update(AssignmentStatus="Rejected", RequesterFeedback=given["RequesterFeedback"])

    def _sendbonus(self, given: Json) -> None:
        self._require_new(given)
        require(self._submitted(given)["WorkerId"] == given["WorkerId"], "It is another worker's.")
        amount = _cents(given["BonusAmount"])
        self.charge(given["AssignmentId"], "bonus", amount, max(1, round(amount / 5)))
        self._tokens[given.get("UniqueRequestToken", "")] = given["AssignmentId"]
        self.bonuses.append({k: v for k, v in given.items() if k != "UniqueRequestToken"})

    def _listbonuspayments(self, given: Json) -> Json:
        rows = [bonus for bonus in self.bonuses if bonus["AssignmentId"] == given["AssignmentId"]]
        return self._list("BonusPayments", rows, given)

    def _createqualificationtype(self, given: Json) -> Json:
        names = [known["Name"] for known in self.qualifications.values()]
        require(given["Name"] not in names, "You have already created one with this name.")
        made: Json = given | {"QualificationTypeId": _new_id(), "holders": []}
        self.qualifications[made["QualificationTypeId"]] = made
        return {"QualificationType": made}

    def _listqualificationtypes(self, given: Json) -> Json:
        return self._list("QualificationTypes", list(self.qualifications.values()), given)

    def _associatequalificationwithworker(self, given: Json) -> None:
        qualification = self.qualifications[given["QualificationTypeId"]]
        qualification["holders"] = sorted({*qualification["holders"], given["WorkerId"]})
        qualification["emailed"] = given.get("SendNotification", True)

    def _disassociatequalificationfromworker(self, given: Json) -> None:
        holders = self.qualifications[given["QualificationTypeId"]]["holders"]
        require(given["WorkerId"] in holders, "The worker does not hold it.")
        holders.remove(given["WorkerId"])

    def _offers(self, worker: str) -> list[Json]:
        def qualifies(hit: Json) -> bool:
            return not any(
                worker in self.qualifications[wanted["QualificationTypeId"]]["holders"]
                for wanted in hit.get("QualificationRequirements", ())
                if wanted["Comparator"] == "DoesNotExist"
            )

        return [
            hit
            for hit in self.hits.values()
            for taken in [[assignment["WorkerId"] for assignment in self._taken(hit)]]
            if hit["Expiration"] > time.time() and len(taken) < hit["MaxAssignments"]
            if worker not in taken and qualifies(hit)
        ]

    def accept(self, worker: str) -> tuple[str, str] | None:
        with self.lock:
            if not (offers := self._offers(worker)):
                return None
            hit = offers[0]
            # The id of a returned assignment is used again, as it reputedly can be.
            old = next((a for a in self._returned if a["HITId"] == hit["HITId"]), None)
            self._returned = [a for a in self._returned if a is not old]
            sitting = old["AssignmentId"] if old else _new_id()
            ids = {"AssignmentId": sitting, "HITId": hit["HITId"], "WorkerId": worker}
            self.assignments[sitting] = ids | {"AcceptTime": time.time()}
            return sitting, self._task(hit, assignmentId=sitting, workerId=worker)

    def _task(self, hit: Json, **ids: str) -> str:
        query = urlencode({**ids, "hitId": hit["HITId"], "turkSubmitTo": self.address})
        return f"{hit['url']}{'&' if urlsplit(hit['url']).query else '?'}{query}"

    def give_back(self, sitting: str) -> None:
        with self.lock:
            if "SubmitTime" not in self.assignments.get(sitting, {"SubmitTime": 0}):
                self._returned.append(self.assignments.pop(sitting))

    def browse(self, request: Request) -> Response:
        worker = request.query.get("worker", "WORKER1")
        as_worker = urlencode({"worker": worker})
        if (request.method, request.path) == ("POST", "/mturk/externalSubmit"):
            return self._submit(dict(parse_qsl(request.body.decode())))
        if request.path == "/return":
            self.give_back(request.query.get("sitting", ""))
        elif request.path == "/accept" and (accepted := self.accept(worker)):
            back = f"/return?{as_worker}&sitting={accepted[0]}"
            return self._frame(f"<a href='{back}'>Return the HIT</a>", accepted[1])
        elif request.path == "/preview" and (offers := self._offers(worker)):
            task = self._task(offers[0], assignmentId="ASSIGNMENT_ID_NOT_AVAILABLE")
            return self._frame(f"<a href='/accept?{as_worker}'>Accept the HIT</a>", task)
        return self.market(
            worker,
            [
                f"<p>{escape(hit['Title'])}, ${hit['Reward']}. "
                f"<a href='/preview?{as_worker}'>Preview</a>"
                for hit in self._offers(worker)[:1]
            ],
        )

    def _frame(self, action: str, url: str) -> Response:
        return self.page(f"<p>{action}</p><iframe title='The HIT' src='{escape(url)}'></iframe>")

    def _submit(self, fields: dict[str, str]) -> Response:
        assignment = self.assignments.get(fields.get("assignmentId", ""), {"SubmitTime": 0})
        require("SubmitTime" not in assignment, "There is no such accepted assignment.")
        require(len(fields) > 1, "The form has no answer.")
        assignment.update(AssignmentStatus="Submitted", SubmitTime=time.time())
        self.finished.add(assignment["AssignmentId"])
        return self.page("<h1>The HIT is submitted</h1>")
