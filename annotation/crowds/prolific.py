"""Prolific studies. Sums are in pence or cents, except in the lines that prepare a bonus."""

import math
from collections.abc import Mapping
from datetime import datetime
from html import escape
from typing import Any

from django.conf import settings
from django.utils.crypto import salted_hmac

from annotation.crowds import prolific_api as api
from annotation.crowds.base import (
    Arrival,
    Census,
    Draft,
    Exit,
    Platform,
    Price,
    Submission,
    read_id,
)
from annotation.crowds.calls import CrowdError, RefusedError
from annotation.models import Payment, Posting, Sitting
from hellaswag import money
from hellaswag.errors import WorkbenchError

_Status, _Outcome = Sitting.Status, Sitting.Outcome
PARAMETERS = ("PROLIFIC_PID", "SESSION_ID", "STUDY_ID")
# Any other status, such as RESERVED or UNKNOWN, holds its place as work under way does.
_STATUSES = {
    "AWAITING REVIEW": _Status.SUBMITTED,
    "APPROVED": _Status.APPROVED,
    "PARTIALLY APPROVED": _Status.APPROVED,
    "SCREENED OUT": _Status.APPROVED,
    "REJECTED": _Status.REJECTED,
    "RETURNED": _Status.RETURNED,
    "TIMED-OUT": _Status.RETURNED,
}
# Codes are shared, and prove nothing, so none of them approves by itself.
_REVIEW = {"action": "MANUALLY_REVIEW"}
_CODES = {
    _Outcome.FINISHED: ("COMPLETED", _REVIEW),
    _Outcome.NO_WORK: ("OTHER", _REVIEW),
    _Outcome.SCREENED_OUT: ("FAILED_ATTENTION_CHECK", _REVIEW),
    _Outcome.NO_CONSENT: (
        "NO_CONSENT",
        {"action": "REQUEST_RETURN", "return_reason": "Did not consent"},
    ),
    _Outcome.TURNED_AWAY: (
        "OTHER",
        {"action": "REQUEST_RETURN", "return_reason": "No tasks were available"},
    ),
}


class Prolific(Platform):
    """Options: `sittings_each`, `devices`, `filters`, and the `secret` behind its codes."""

    most_places = None
    repeats_bonuses_safely = False
    enforces_minimum_wage = True
    objections = (Sitting.Objection.RETURN, Sitting.Objection.REJECT)
    rejection_categories = (
        *("FAILED_CHECK", "FAILED_INSTRUCTIONS", "LOW_EFFORT", "TOO_QUICKLY", "MALINGERING"),
        *("NO_CODE", "BAD_CODE", "NO_DATA", "OTHER"),
    )
    shortest_rejection = 100

    @classmethod
    def endpoint(cls) -> str:
        return str(settings.PROLIFIC_API_URL)

    @classmethod
    def missing_settings(cls) -> list[str]:
        needed = ("PROLIFIC_TOKEN", "PROLIFIC_WORKSPACE", "PUBLIC_URL")
        return [name for name in needed if not getattr(settings, name)]

    def read_arrival(self, query: Mapping[str, str]) -> Arrival | None:
        if not any(name in query for name in PARAMETERS):
            return None
        return Arrival(*(read_id(query, name) for name in PARAMETERS))

    def vouches_for(self, arrival: Arrival) -> bool:
        try:
            found = api.get(f"submissions/{arrival.remote_id}", attempts=1)
        except CrowdError as error:
            if not (isinstance(error, RefusedError) and error.code in ("400", "403", "404")):
                return False  # an honest participant should not wait; polling will tell
            found = {}
        if (found.get("participant"), found.get("study_id")) != (arrival.worker, arrival.posting):
            raise WorkbenchError("Prolific does not know this visit. Open the study from Prolific.")
        if _STATUSES.get(found["status"]):
            raise WorkbenchError("This submission has ended on Prolific.")
        return True

    def exit_for(self, sitting: Sitting) -> Exit:
        code = self._code(sitting.outcome)
        paid = sitting.outcome in Sitting.EARNING
        return Exit(
            "Your completion code is:" if paid else "Please return your submission. Your code is:",
            "Back to Prolific",
            f"{settings.PROLIFIC_APP_URL}/submissions/complete?cc={code}",
            code=code,
        )

    def _code(self, outcome: str) -> str:
        """From a stored secret, and not the site's key, which may change while a study runs."""
        secret = self.recruitment.options["secret"]
        return salted_hmac("code", outcome, secret, algorithm="sha256").hexdigest()[:8].upper()

    def price(self) -> Price:
        reward = self.recruitment.reward

        def cost(places: int) -> int:
            body = {"reward": reward, "total_available_places": places}
            reply = api.body_of(api.send("study-cost-calculator", body, harmless=True))
            return math.ceil(float(reply["total_cost"]) / places)

        funds = api.get(f"workspaces/{settings.PROLIFIC_WORKSPACE}/balance")
        # Fees may be rounded for each place or on the total, and the budget needs the worse.
        fee = max(cost(1), cost(100)) - reward
        return Price(funds["currency_code"], fee, int(funds["available_balance"]))

    def find(self, posting: Posting) -> str | None:
        studies = api.pages("studies")
        return next((s["id"] for s in studies if s.get("internal_name") == _name(posting)), None)

    def create(self, posting: Posting) -> str:
        recruitment, options = self.recruitment, self.recruitment.options
        query = "&".join(f"{name}={{{{%{name}%}}}}" for name in PARAMETERS)
        study: dict[str, Any] = {
            "name": recruitment.title,
            "internal_name": _name(posting),
            "description": "".join(
                f"<p>{escape(line)}</p>" for line in recruitment.description.splitlines() if line
            ),
            "external_study_url": f"{recruitment.address}?{query}",
            "prolific_id_option": "url_parameters",
            "total_available_places": posting.places,
            "estimated_completion_time": recruitment.minutes,
            "maximum_allowed_time": self.allowed_minutes,
            "reward": recruitment.reward,
            "completion_codes": [
                {"code": self._code(outcome), "code_type": kind, "actions": [action]}
                for outcome, (kind, action) in _CODES.items()
            ],
            "submissions_config": {
                "max_submissions_per_participant": options.get("sittings_each", 1)
            },
            "device_compatibility": options.get("devices", ["desktop"]),
            "filters": options.get("filters", []),
        }
        if settings.PROLIFIC_PROJECT:
            study["project"] = settings.PROLIFIC_PROJECT
        return str(api.body_of(api.send("studies", study))["id"])

    def survey(self, posting: Posting) -> Census:
        # Before and after the list: a study may close while it is read, or reopen after a return.
        before = self._study(posting)
        rows = api.pages("submissions", study=posting.remote_id, ordering="started_at")
        submissions = list({row["id"]: _submission(row) for row in rows}.values())
        study = self._study(posting)
        working = sum(s.status == _Status.WORKING for s in submissions)
        payable = sum(s.status in (_Status.SUBMITTED, _Status.APPROVED) for s in submissions)
        free = max(0, study["total_available_places"] - working - payable)
        statuses = {before["status"], study["status"]}
        is_open: bool | None = bool(statuses & {"ACTIVE", "PUBLISHING", "SCHEDULED"})
        if not free and statuses <= {"AWAITING REVIEW", "COMPLETED"}:
            is_open = None
        return Census(study["total_available_places"], is_open, free, working, submissions)

    def enlarge(self, posting: Posting) -> None:
        body = {"total_available_places": posting.places}
        api.send(f"studies/{posting.remote_id}", body, method="PATCH")

    def set_open(self, posting: Posting, is_open: bool) -> None:
        opening = {"UNPUBLISHED": "PUBLISH", "PAUSED": "START"}
        opening |= dict.fromkeys(("AWAITING REVIEW", "COMPLETED"), "START")
        self._move(posting, opening if is_open else {"ACTIVE": "PAUSE"})

    def retire(self, posting: Posting) -> None:
        self._move(posting, {"ACTIVE": "STOP", "PAUSED": "STOP"})

    def _study(self, posting: Posting) -> Any:
        return api.get(f"studies/{posting.remote_id}")

    def _move(self, posting: Posting, actions: Mapping[str, str]) -> None:
        if action := actions.get(self._study(posting)["status"]):
            api.send(f"studies/{posting.remote_id}/transition", {"action": action})

    def approve(self, sitting: Sitting) -> None:
        api.send(f"submissions/{sitting.remote_id}/transition", {"action": "APPROVE"})

    def object_to(self, sitting: Sitting) -> None:
        path = f"submissions/{sitting.remote_id}"
        if sitting.objection == Sitting.Objection.REJECT:
            reasons = {"message": sitting.reason, "rejection_category": sitting.category}
            api.send(f"{path}/transition", {"action": "REJECT", **reasons})
        elif not api.get(path).get("return_requested"):
            api.send(f"{path}/request-return", {"request_return_reasons": [sitting.reason]})

    def draft_bonus(self, payment: Payment) -> Draft:
        sitting = payment.sitting
        assert sitting.posting is not None
        if payment.kind == Payment.Kind.PARTIAL and self._status(sitting) != _Status.RETURNED:
            raise RefusedError("The submission has been revived, so it gets no part payment.")
        body = {
            "study_id": sitting.posting.remote_id,
            "csv_bonuses": f"{sitting.remote_id},{money.to_major(payment.amount)}",
        }
        batch = api.body_of(api.send("submissions/bonus-payments", body, harmless=True))
        if round(batch["amount"]) != payment.amount:
            raise RefusedError(
                f"Prolific read a bonus of {payment.amount} as {batch['amount']} in minor units, "
                "so it was not paid."
            )
        fee = math.ceil(batch["total_amount"]) - payment.amount
        return Draft(fee, batch["id"], self._bonuses_like(payment))

    def send_bonus(self, payment: Payment, draft: Draft) -> bool:
        api.send(f"bulk-bonus-payments/{draft.remote_id}/pay", {})
        return False

    def has_paid(self, payment: Payment) -> bool:
        if payment.is_bonus:
            return self._bonuses_like(payment) > payment.earlier
        return self._status(payment.sitting) == _Status.APPROVED

    def _status(self, sitting: Sitting) -> Sitting.Status | None:
        return _STATUSES.get(api.get(f"submissions/{sitting.remote_id}")["status"])

    def _bonuses_like(self, payment: Payment) -> int:
        paid = api.get(f"submissions/{payment.sitting.remote_id}").get("bonus_payments") or ()
        return sum(round(amount) == payment.amount for amount in paid)


def _name(posting: Posting) -> str:
    return f"hellaswag-{posting.token.hex}"


def _submission(row: Mapping[str, Any]) -> Submission:
    seconds = None
    if row.get("started_at") and row.get("completed_at"):
        start, end = (datetime.fromisoformat(row[key]) for key in ("started_at", "completed_at"))
        seconds = (end - start).total_seconds()
    status = _STATUSES.get(row["status"], _Status.WORKING)
    return Submission(row["id"], row["participant_id"], status, seconds)
