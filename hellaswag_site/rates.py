"""Limits on how often one visitor may ask."""

import math
from contextlib import suppress
from ipaddress import IPv6Address, ip_address
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from rest_framework.throttling import SimpleRateThrottle

from annotation.views import read_pass
from dashboard.errors import failure
from dashboard.tokens import recognise
from hellaswag_site.guards import Respond

_UNLIMITED = ("/livez", "/healthz")
_COSTLY = {"/sign-in/": "sign-in", "/admin/login/": "sign-in", "/reset/": "reset"}
_TAKE_A_PASSWORD = ("/account/", "/password/")


def client_address(request: HttpRequest) -> str:
    """As the nearest proxy saw it, since a client can write the rest of the header."""
    forwarded = request.headers.get("X-Forwarded-For", "").split(",") if settings.DEPLOYED else []
    given = forwarded[-settings.PROXIES :][0].strip() if forwarded else ""
    for text in (given, request.META.get("REMOTE_ADDR", "")):
        with suppress(ValueError):
            address = ip_address(text)
            if isinstance(address, IPv6Address):  # one customer has a whole /64
                address = address.ipv4_mapped or IPv6Address(int(address) >> 64 << 64)
            return str(address)
    return "0.0.0.0"


class _Allowance(SimpleRateThrottle):
    """Counted in each process's own memory, so that it holds while Redis is down."""

    def __init__(self, scope: str, who: str) -> None:
        self.scope, self.rate, self._who = scope, settings.RATE_LIMITS[scope], who
        super().__init__()

    def get_cache_key(self, request: Any, view: Any) -> str:
        return f"{self.scope}:{self._who}"

    def refusal(self, request: Any) -> HttpResponse | None:
        if self.allow_request(request, request):
            return None
        seconds = math.ceil(self.wait() or 1)
        response = failure(request, 429, f"Wait {seconds} second(s), and try again.")
        response["Retry-After"] = str(seconds)
        return response


def _allowance(request: HttpRequest) -> _Allowance:
    """Whoever has a pass, a token or a session is counted alone, and strangers by their address."""
    posts = request.method == "POST"
    if posts and request.path in _COSTLY:
        return _Allowance(_COSTLY[request.path], client_address(request))
    if secret := request.headers.get("Authorization", "").removeprefix("Bearer "):
        if ids := read_pass(secret):
            return _Allowance("person", f"annotator-{ids[0]}")
        if token := recognise(secret):
            return _Allowance("person", f"token-{token.pk}")
    if request.user.is_authenticated:
        scope = "password" if posts and request.path in _TAKE_A_PASSWORD else "person"
        return _Allowance(scope, f"user-{request.user.pk}")
    return _Allowance("stranger", client_address(request))


def limit_rates(respond: Respond) -> Respond:
    def guard(request: HttpRequest) -> HttpResponse:
        is_limited = settings.RATE_LIMITS and request.path not in _UNLIMITED
        return (_allowance(request).refusal(request) if is_limited else None) or respond(request)

    return guard
