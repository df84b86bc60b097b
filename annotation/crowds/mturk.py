"""Mechanical Turk's ExternalQuestion HITs, or those of a service with the same API."""

import re
import threading
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import Any
from xml.sax.saxutils import escape

from django.conf import settings
from django.utils import timezone

from annotation.crowds import calls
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
from annotation.crowds.calls import RefusedError, UnavailableError, UnknownOutcomeError
from annotation.models import Payment, Posting, Sitting
from hellaswag import money
from hellaswag.errors import WorkbenchError

PREVIEW = "ASSIGNMENT_ID_NOT_AVAILABLE"
QUESTION_SCHEMA = (
    "http://mechanicalturk.amazonaws.com/AWSMechanicalTurkDataSchemas/2006-07-14/"
    "ExternalQuestion.xsd"
)
FEE_PERCENT = 20
LIFETIME = timedelta(days=7)
AUTO_APPROVAL = timedelta(days=7)  # pays the worker even if this site is gone
_APPROVAL_RATE, _APPROVED_HITS = "000000000000000000L0", "00000000000000000040"
_LOCALE, _ADULT = "00000000000000000071", "00000000000000000060"
_STATUSES = {
    "Submitted": Sitting.Status.SUBMITTED,
    "Approved": Sitting.Status.APPROVED,
    "Rejected": Sitting.Status.REJECTED,
}


class MTurk(Platform):
    """Options: `approval_rate`, `approved_hits`, `countries`, `adult` and `qualification`."""

    most_places = 9  # from ten, the fee doubles
    repeats_bonuses_safely = True
    enforces_minimum_wage = False
    objections = (Sitting.Objection.REJECT,)

    @classmethod
    def endpoint(cls) -> str:
        return str(settings.MTURK_ENDPOINT)

    @classmethod
    def missing_settings(cls) -> list[str]:
        needed = ("MTURK_ACCESS_KEY_ID", "MTURK_SECRET_ACCESS_KEY", "PUBLIC_URL")
        return [name for name in needed if not getattr(settings, name)]

    def read_arrival(self, query: Mapping[str, str]) -> Arrival | None:
        if query.get("assignmentId", PREVIEW) == PREVIEW:
            return None
        origin = query.get("turkSubmitTo", "").removesuffix("/")
        if origin not in settings.MTURK_SUBMIT_HOSTS:
            raise WorkbenchError("This address would submit your work to a site that is unknown.")
        worker, assignment, hit = (read_id(query, n) for n in ("workerId", "assignmentId", "hitId"))
        return Arrival(worker, assignment, hit, origin)

    def vouches_for(self, arrival: Arrival) -> bool:
        return False  # the API knows an assignment only once it is submitted

    def exit_for(self, sitting: Sitting) -> Exit:
        if sitting.outcome not in Sitting.EARNING:
            return Exit("Please return this HIT. That does not affect your approval rate.")
        return Exit(
            "Submit the HIT to be paid.",
            "Submit the HIT",
            f"{sitting.submit_to}/mturk/externalSubmit",
            {"assignmentId": sitting.remote_id, "outcome": sitting.outcome},
        )

    def price(self) -> Price:
        balance = self._call("get_account_balance")["AvailableBalance"]
        return Price("USD", _fee(self.recruitment.reward), money.to_minor(Decimal(balance)))

    def find(self, posting: Posting) -> str | None:
        hits = self._pages("list_hits", "HITs")
        found = (h["HITId"] for h in hits if h.get("RequesterAnnotation") == posting.token.hex)
        return next(found, None)

    def create(self, posting: Posting) -> str:
        recruitment = self.recruitment
        question = (
            f'<ExternalQuestion xmlns="{QUESTION_SCHEMA}"><ExternalURL>'
            f"{escape(recruitment.address)}</ExternalURL><FrameHeight>0</FrameHeight>"
            "</ExternalQuestion>"
        )
        try:
            reply = self._call(
                "create_hit",
                Title=recruitment.title,
                Description=recruitment.description,
                Keywords="text, reading, rating, research",
                Reward=str(money.to_major(recruitment.reward)),
                AssignmentDurationInSeconds=60 * self.allowed_minutes,
                LifetimeInSeconds=int(LIFETIME.total_seconds()),
                AutoApprovalDelayInSeconds=int(AUTO_APPROVAL.total_seconds()),
                MaxAssignments=posting.places,
                Question=question,
                QualificationRequirements=list(self._requirements()),
                RequesterAnnotation=posting.token.hex,
                UniqueRequestToken=posting.token.hex,
            )
        except RefusedError as error:
            if not error.code.lower().endswith("hitalreadyexists"):
                raise
            if named := re.search(r'ID "?(\w+)', str(error)):
                return named[1]
            raise UnknownOutcomeError(str(error)) from None
        return str(reply["HIT"]["HITId"])

    def _requirements(self) -> Iterator[dict[str, Any]]:
        options = self.recruitment.options
        yield {
            "QualificationTypeId": self.recruitment.gate,
            "Comparator": "DoesNotExist",
            "ActionsGuarded": "DiscoverPreviewAndAccept",
        }
        for name, kind in (("approval_rate", _APPROVAL_RATE), ("approved_hits", _APPROVED_HITS)):
            if least := options.get(name):
                comparison = {"Comparator": "GreaterThanOrEqualTo", "IntegerValues": [least]}
                yield {"QualificationTypeId": kind, **comparison}
        if countries := options.get("countries"):
            locales = [{"Country": country} for country in countries]
            yield {"QualificationTypeId": _LOCALE, "Comparator": "In", "LocaleValues": locales}
        if options.get("adult"):
            yield {"QualificationTypeId": _ADULT, "Comparator": "EqualTo", "IntegerValues": [1]}
        if own := options.get("qualification"):
            yield {"QualificationTypeId": own, "Comparator": "Exists"}

    def survey(self, posting: Posting) -> Census:
        # In this order, an assignment that is submitted meanwhile is counted twice, never missed.
        hit = self._call("get_hit", HITId=posting.remote_id)["HIT"]
        rows = self._pages("list_assignments_for_hit", "Assignments", HITId=posting.remote_id)
        submissions = [
            Submission(row["AssignmentId"], row["WorkerId"], _STATUSES[row["AssignmentStatus"]])
            for row in rows
        ]
        left = max(0, hit["MaxAssignments"] - len(submissions))
        working = min(left, hit["NumberOfAssignmentsPending"])
        # With a margin, since an expiry "now" by the platform's clock may be ahead of ours.
        is_open = hit["Expiration"] > timezone.now() + timedelta(minutes=1)
        return Census(
            hit["MaxAssignments"], is_open if left else None, left - working, working, submissions
        )

    def enlarge(self, posting: Posting) -> None:
        self._call_once(
            "create_additional_assignments_for_hit",
            HITId=posting.remote_id,
            NumberOfAdditionalAssignments=posting.places - posting.seen_places,
            UniqueRequestToken=f"{posting.token.hex}-{posting.places}",
        )
        self.set_open(posting, True)  # a full HIT may have expired unseen

    def set_open(self, posting: Posting, is_open: bool) -> None:
        expiry = timezone.now() + LIFETIME if is_open else datetime(2015, 1, 1, tzinfo=UTC)
        self._call_once("update_expiration_for_hit", HITId=posting.remote_id, ExpireAt=expiry)

    def retire(self, posting: Posting) -> None:
        """It is not deleted, which would end the chance to overturn a rejection."""

    def approve(self, sitting: Sitting) -> None:
        self._call("approve_assignment", AssignmentId=sitting.remote_id)

    def object_to(self, sitting: Sitting) -> None:
        self._call(
            "reject_assignment", AssignmentId=sitting.remote_id, RequesterFeedback=sitting.reason
        )

    def draft_bonus(self, payment: Payment) -> Draft:
        return Draft(_fee(payment.amount))

    def send_bonus(self, payment: Payment, draft: Draft) -> bool:
        self._call(
            "send_bonus",
            WorkerId=payment.sitting.annotator.worker,
            AssignmentId=payment.sitting.remote_id,
            BonusAmount=str(money.to_major(payment.amount)),
            Reason=f"{payment.reason} {_reference(payment)}",
            UniqueRequestToken=payment.token.hex,
        )
        return True

    def has_paid(self, payment: Payment) -> bool:
        assignment = payment.sitting.remote_id
        if payment.is_bonus:
            bonuses = self._pages("list_bonus_payments", "BonusPayments", AssignmentId=assignment)
            return any(_reference(payment) in bonus.get("Reason", "") for bonus in bonuses)
        found = self._call("get_assignment", AssignmentId=assignment)["Assignment"]
        return bool(found["AssignmentStatus"] == "Approved")

    def make_gate(self) -> str:
        name = f"Rating round {self.recruitment.key.hex[-12:]}"  # workers can read it
        mine = {"MustBeRequestable": False, "MustBeOwnedByCaller": True, "Query": name}
        for found in self._pages("list_qualification_types", "QualificationTypes", **mine):
            if found["Name"] == name:
                return str(found["QualificationTypeId"])
        reply = self._call(
            "create_qualification_type",
            Name=name,
            Description="Held by workers to whom this round's HITs are no longer offered.",
            QualificationTypeStatus="Active",
        )
        return str(reply["QualificationType"]["QualificationTypeId"])

    def set_kept_out(self, worker: str, kept_out: bool) -> None:
        """Never a block, which can cost a worker their account."""
        pair = {"QualificationTypeId": self.recruitment.gate, "WorkerId": worker}
        # Granted first in either case, since revoking what is not held is an error.
        self._call(
            "associate_qualification_with_worker", **pair, IntegerValue=1, SendNotification=False
        )
        if not kept_out:
            self._call("disassociate_qualification_from_worker", **pair)

    @cached_property
    def _client(self) -> Any:
        from botocore.config import Config

        # With its own keys, so that boto3 looks for none elsewhere, and no retries of its own.
        keys = settings.MTURK_ACCESS_KEY_ID, settings.MTURK_SECRET_ACCESS_KEY
        return _session(*keys, threading.get_ident()).client(
            "mturk",
            endpoint_url=self.endpoint(),
            config=Config(
                retries={"total_max_attempts": 1},
                defaults_mode="legacy",
                connect_timeout=calls.CONNECT_SECONDS,
                read_timeout=calls.READ_SECONDS,
            ),
        )

    def _call(self, operation: str, **parameters: Any) -> Any:
        from botocore import exceptions, parsers

        def attempt() -> Any:
            try:
                return getattr(self._client, operation)(**parameters)
            except exceptions.ClientError as error:
                raise _translate(error.response) from None
            except (exceptions.EndpointConnectionError, exceptions.ConnectTimeoutError):
                raise UnavailableError("MTurk cannot be reached.") from None
            except (exceptions.BotoCoreError, parsers.ResponseParserError) as error:
                raise UnknownOutcomeError(
                    f"MTurk gave no reply ({type(error).__name__})."
                ) from None

        return calls.patiently(attempt, harmless=operation.startswith(("get_", "list_")))

    def _call_once(self, operation: str, **parameters: Any) -> None:
        """For a call whose repetition is refused as already made."""
        try:
            self._call(operation, **parameters)
        except RefusedError as error:
            if "already" not in str(error).lower():
                raise

    def _pages(self, operation: str, key: str, **parameters: Any) -> Iterator[dict[str, Any]]:
        while True:
            reply = self._call(operation, MaxResults=100, **parameters)
            yield from reply.get(key, ())
            if not (reply.get(key) and reply.get("NextToken")):
                return
            parameters["NextToken"] = reply["NextToken"]


@lru_cache(maxsize=8)
def _session(key_id: str, secret: str, _thread: int) -> Any:
    """Kept, since it reads the API's description, but never shared between threads."""
    import boto3  # slow to import, and a worker's page never needs it

    return boto3.Session(key_id, secret, region_name="us-east-1")


def _fee(amount: int) -> int:
    return money.share_of(amount, FEE_PERCENT, 100)


def _reference(payment: Payment) -> str:
    """A bonus's token is not listed afterwards, but its reason is."""
    return f"(Reference {payment.token.hex[-12:]})"


def _translate(response: Mapping[str, Any]) -> calls.CrowdError:
    code, status = response["Error"].get("Code"), response["ResponseMetadata"]["HTTPStatusCode"]
    keys = settings.MTURK_ACCESS_KEY_ID, settings.MTURK_SECRET_ACCESS_KEY
    said = calls.scrubbed(response["Error"].get("Message") or code, *keys)
    if code == "ThrottlingException" or status == 429:
        return UnavailableError("MTurk is throttling calls.")
    if code == "ServiceFault" or status == 408 or not 400 <= status < 500:
        return UnknownOutcomeError(f"MTurk failed with status {status}.")
    return RefusedError(f"MTurk refused: {said}", response.get("TurkErrorCode") or "")
