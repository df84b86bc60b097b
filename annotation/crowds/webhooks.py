"""Prolific's webhooks. An event only hastens the next poll, so its order and content are moot."""

import base64
import hmac
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.urls import reverse
from django.utils import timezone

from annotation.crowds import prolific_api as api
from annotation.crowds.prolific import Prolific
from annotation.models import Recruitment, WebhookEvent
from hellaswag.errors import WorkbenchError

EVENTS = ("submission.status.change", "study.status.change")
REMEMBERED = timedelta(days=3)  # Prolific retries for two


def is_signed(timestamp: str, body: bytes, signature: str) -> bool:
    secret = settings.PROLIFIC_WEBHOOK_SECRET
    digest = hmac.digest(secret.encode(), timestamp.encode() + body, "sha256")
    return bool(secret) and hmac.compare_digest(base64.b64encode(digest), signature.encode())


@transaction.atomic
def receive(event_id: str) -> None:
    now = timezone.now()
    WebhookEvent.objects.filter(received_at__lt=now - REMEMBERED).delete()
    if not event_id or WebhookEvent.objects.get_or_create(id=event_id[:100])[1]:
        Recruitment.objects.filter(crowd=Recruitment.Crowd.PROLIFIC, due_at__gt=now).exclude(
            state=Recruitment.State.ENDED
        ).update(due_at=now)


def _require_settings() -> None:
    if missing := Prolific.missing_settings():
        raise WorkbenchError(f"Prolific is not set up. Set {', '.join(missing)}.")


def new_secret() -> str:
    """It replaces the workspace's secret, for every other receiver too."""
    _require_settings()
    body = {"workspace_id": settings.PROLIFIC_WORKSPACE}
    return str(api.body_of(api.send("hooks/secrets", body))["value"])


def subscribe() -> list[str]:
    """Returns the events that were not yet subscribed to."""
    _require_settings()
    if not settings.PROLIFIC_WEBHOOK_SECRET:
        raise WorkbenchError(
            "Set PROLIFIC_WEBHOOK_SECRET to the workspace's secret first. If it has none, make one "
            "with --new-secret."
        )
    workspace = {"workspace_id": settings.PROLIFIC_WORKSPACE}
    target = settings.PUBLIC_URL + reverse("prolific-webhook")
    enabled = api.get("hooks/subscriptions", **workspace)["results"]
    known = {row["event_type"] for row in enabled if row["target_url"] == target}
    added = [event for event in EVENTS if event not in known]
    for event in added:
        reply = api.send(
            "hooks/subscriptions", workspace | {"event_type": event, "target_url": target}
        )
        proof = {"secret": reply.headers["X-Hook-Secret"]}
        api.send(f"hooks/subscriptions/{api.body_of(reply)['id']}", proof, harmless=True)
    return added
