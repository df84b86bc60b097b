"""Middleware that stands between the open internet and the views."""

import hashlib
import logging
import math
from collections.abc import Callable
from contextlib import suppress
from ipaddress import IPv6Address, ip_address
from typing import Any

from django.conf import settings
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin
from rest_framework.throttling import SimpleRateThrottle

from dashboard.errors import API_PATH, WORKERS_PATH, failure
from hellaswag.errors import DISK_FULL, is_disk_full

logger = logging.getLogger(__name__)

Respond = Callable[[HttpRequest], HttpResponse]
MAX_UPLOAD_BYTES = 2**31
_POLICY = "default-src 'self'; base-uri 'none'; object-src 'none'"
_UNLIMITED = ("/livez", "/healthz")
_COSTLY = {"/sign-in/": "sign-in", "/admin/login/": "sign-in", "/reset/": "reset"}


def content_security_policy(respond: Respond) -> Respond:
    """Nothing inline, and nothing from elsewhere. MTurk may frame workers' pages, and no others."""

    def guard(request: HttpRequest) -> HttpResponse:
        response, framers, targets = respond(request), "'none'", "'self'"
        if request.path.startswith(WORKERS_PATH):
            hosts = " ".join(settings.MTURK_SUBMIT_HOSTS)
            # Its pages are on other hosts than the one that takes the form.
            framers = targets = f"'self' {hosts}" + " https://*.mturk.com" * (".mturk.com" in hosts)
            del response["X-Frame-Options"]
            response["Referrer-Policy"] = "strict-origin"  # the address names the worker
        policy = f"{_POLICY}; frame-ancestors {framers}; form-action {targets}"
        response["Content-Security-Policy"] = policy
        return response

    return guard


def refuse_bad_requests(respond: Respond) -> Respond:
    """Before any body is read. Only an upload may be large, and no stranger's is."""

    def guard(request: HttpRequest) -> HttpResponse:
        if "\0" in request.path or "%00" in request.META.get("QUERY_STRING", ""):
            return failure(request, 400, "The address holds a null character.")
        length = request.META.get("CONTENT_LENGTH", "")
        size, limit = (
            int(length[:20]) if length.isdecimal() else 0,
            settings.DATA_UPLOAD_MAX_MEMORY_SIZE,
        )
        is_upload = size > limit and request.content_type == "multipart/form-data"
        # The API reads no body until it knows who sent it.
        if is_upload and (request.path.startswith(API_PATH) or request.user.is_authenticated):
            limit = MAX_UPLOAD_BYTES
        if size > limit:
            return failure(request, 413, f"It may have {limit / 2**20:,.1f} MB at most.")
        return respond(request)

    return guard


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
        return f"{self.scope}:{hashlib.sha256(self._who.encode()).hexdigest()}"

    def refusal(self, request: Any) -> HttpResponse | None:
        if self.allow_request(request, request):
            return None
        seconds = math.ceil(self.wait() or 1)
        response = failure(request, 429, f"Wait {seconds} second(s), and try again.")
        response["Retry-After"] = str(seconds)
        return response


def limit_rates(respond: Respond) -> Respond:
    """Whoever has a pass, a token or a session is counted alone, and strangers by their address."""

    def guard(request: HttpRequest) -> HttpResponse:
        if not settings.RATE_LIMITS or request.path in _UNLIMITED:
            return respond(request)
        address = client_address(request)
        if request.path.startswith(API_PATH) and (secret := request.headers.get("Authorization")):
            own = _Allowance("person", secret)
            response = own.refusal(request) or respond(request)
            view = getattr(request.resolver_match, "func", None)
            checks_secrets = hasattr(view, "cls") or response.status_code == 429  # DRF's views do
            if checks_secrets and response.status_code not in (401, 403):
                return response
            own.cache.delete(own.key)  # or made-up secrets would crowd the real counts out
            return _Allowance("stranger", address).refusal(request) or response
        if request.user.is_authenticated:
            allowance = _Allowance("person", str(request.user.pk))
        elif request.method == "POST" and (scope := _COSTLY.get(request.path)):
            allowance = _Allowance(scope, address)
        else:
            allowance = _Allowance("stranger", address)
        return allowance.refusal(request) or respond(request)

    return guard


class Outages(MiddlewareMixin):
    """Says to try again when the database is away, or a disk is full."""

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not (is_disk_full(error) or isinstance(error, OperationalError | InterfaceError)):
            return None
        logger.error("A request failed: %s", error)
        away = "The database is busy or away. Try again in a moment."
        response = failure(request, 503, DISK_FULL if is_disk_full(error) else away)
        response["Retry-After"] = "2"
        return response
