"""Making and recognising API tokens."""

import hashlib
import secrets

from django.contrib.auth.models import User
from django.utils import timezone

from dashboard.models import Token


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def create_token(user: User, name: str) -> str:
    """Returns the secret, which cannot be shown again."""
    secret = f"hsw_{secrets.token_urlsafe(32)}"
    Token.objects.create(user=user, name=name[:100], digest=_digest(secret))
    return secret


def recognise(secret: str) -> Token | None:
    found = Token.objects.filter(digest=_digest(secret), user__is_active=True)
    token = found.select_related("user").first()
    if token and token.used_on != (today := timezone.now().date()):
        Token.objects.filter(pk=token.pk).update(used_on=today)
    return token
