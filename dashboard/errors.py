"""How a request fails: with a page, or under /api/ with the API's one shape of error."""

import sys
from collections.abc import Mapping, Sequence

from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string

from hellaswag.errors import DISK_FULL, is_disk_full

API_PATH, WORKERS_PATH = "/api/", "/work/"
KINDS = {
    400: ("invalid", "This request is not valid"),
    401: ("unauthenticated", "Sign in first"),
    403: ("forbidden", "Not allowed"),
    404: ("not_found", "Not found"),
    405: ("method_not_allowed", "This method is not allowed"),
    409: ("busy", "The project is busy"),
    411: ("length_required", "This request has no length"),
    413: ("too_large", "This request is too large"),
    415: ("unsupported_media_type", "This kind of body is not read"),
    429: ("throttled", "Too many requests"),
    500: ("server_error", "Something went wrong"),
    503: ("unavailable", "Not available just now"),
}


def failure(
    request: HttpRequest, status: int, detail: str, fields: Mapping[str, Sequence[str]] = {}
) -> HttpResponse:
    """It needs no database, and says nothing of who is signed in."""
    code, title = KINDS[status]
    if request.path.startswith(API_PATH):
        return JsonResponse({"code": code, "detail": detail, "fields": fields}, status=status)
    context = {
        "title": title,
        "detail": detail,
        "for_workers": request.path.startswith(WORKERS_PATH),
    }
    return HttpResponse(render_to_string("error.html", context), status=status)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    return failure(request, 400, "The request is malformed or too large, or names another host.")


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return failure(request, 403, str(exception) or "You may not do this.")


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    return failure(request, 403, "This form has expired. Go back, reload it, and send it again.")


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return failure(request, 404, "This does not exist, or you have no access to it.")


def server_error(request: HttpRequest) -> HttpResponse:
    """Django calls it while the error is being handled."""
    error = sys.exception()
    if not (is_disk_full(error) or isinstance(error, OperationalError | InterfaceError)):
        return failure(request, 500, "The cause is in the server's log.")
    away = "The database is busy or away. Try again in a moment."
    response = failure(request, 503, DISK_FULL if is_disk_full(error) else away)
    response["Retry-After"] = "2"
    return response
