"""Middleware that stands between the open internet and the views."""

from collections.abc import Callable
from contextlib import suppress

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.urls import Resolver404, is_valid_path, resolve

from dashboard.errors import API_PATH, WORKERS_PATH, failure

Respond = Callable[[HttpRequest], HttpResponse]
MAX_UPLOAD_BYTES = 2**31
_POLICY = "default-src 'self'; base-uri 'none'; object-src 'none'"
_UPLOADS = (
    *("new-project", "add-items", "examine", "api-items-preview", "api-items-import-file"),
    *("api-datasets-list", "api-evaluations-predictions"),
)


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


def _largest_body(request: HttpRequest) -> int:
    """Only an upload may be large. The API reads none until it knows who sent it."""
    with suppress(Resolver404):
        is_known = request.path.startswith(API_PATH) or request.user.is_authenticated
        is_upload = request.content_type == "multipart/form-data"
        if is_known and is_upload and resolve(request.path_info).url_name in _UPLOADS:
            return MAX_UPLOAD_BYTES
    return int(settings.DATA_UPLOAD_MAX_MEMORY_SIZE)


def refuse_bad_requests(respond: Respond) -> Respond:
    """Before any body is read."""

    def guard(request: HttpRequest) -> HttpResponse:
        path, length = request.path, request.META.get("CONTENT_LENGTH", "")
        if "\0" in path or "%00" in request.META.get("QUERY_STRING", ""):
            return failure(request, 400, "The address holds a null character.")
        if path.startswith(API_PATH) and request.method != "GET" and is_valid_path(f"{path}/"):
            # After a redirect, most clients would only read the list, and take that for success.
            return failure(request, 400, "An address of the API ends with a slash.")
        if "Transfer-Encoding" in request.headers and not length:  # it would be read as empty
            return failure(request, 411, "Send the body with its Content-Length.")
        size = int(length[:20]) if length.isdecimal() else 0
        if size > settings.DATA_UPLOAD_MAX_MEMORY_SIZE and size > (most := _largest_body(request)):
            return failure(request, 413, f"It may have {most / 2**20:,.1f} MB at most.")
        return respond(request)

    return guard
