"""What holds for every endpoint. The settings name these, so no view may be imported here."""

from collections.abc import Iterable, Iterator
from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpResponse
from rest_framework import authentication, exceptions, negotiation, pagination, parsers
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request

from dashboard.errors import failure, not_found
from dashboard.tokens import recognise
from hellaswag.errors import WorkbenchError
from jobs.control import BusyError


class BearerToken(authentication.TokenAuthentication):
    keyword = "Bearer"

    def authenticate_credentials(self, key: str) -> tuple[Any, Any]:
        if (token := recognise(key)) is None:
            raise exceptions.AuthenticationFailed("This token is unknown, or has been revoked.")
        return token.user, token


class Json(parsers.JSONParser):
    def parse(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().parse(*args, **kwargs)
        except RecursionError:
            raise exceptions.ParseError("The JSON is nested too deeply.") from None


class Paging(pagination.CursorPagination):
    """By cursor, so that a late page costs no more than the first, and no row is missed."""

    page_size, page_size_query_param, max_page_size = 100, "limit", 1000

    def get_ordering(self, request: Request, queryset: Any, view: Any) -> tuple[str, ...]:
        return (view.order,)

    def decode_cursor(self, request: Request) -> pagination.Cursor | None:
        cursor = super().decode_cursor(request)
        position = str(cursor.position or 0) if cursor else "0"
        if not position.isdecimal() or len(position) > 18:
            raise exceptions.NotFound(self.invalid_cursor_message)
        return cursor


class AlwaysJson(negotiation.DefaultContentNegotiation):
    """So that asking for a file by its own type is not refused."""

    def select_renderer(
        self, request: Request, renderers: Iterable[BaseRenderer], format_suffix: str | None = None
    ) -> tuple[BaseRenderer, str]:
        return next(iter(renderers)), "application/json"


def handle_error(error: Exception, context: dict[str, Any]) -> HttpResponse | None:
    """None leaves it to Django, whose handlers give the same shape."""
    request = context["request"]
    match error:
        case Http404():
            return not_found(request, error)
        case PermissionDenied():
            return failure(request, 403, str(error))
        case WorkbenchError():
            return failure(request, 409 if isinstance(error, BusyError) else 400, str(error))
        case exceptions.ValidationError():
            fields: dict[str, list[str]] = {}
            said = list(_flattened(error.detail))
            for name, message in said:
                if name:
                    fields.setdefault(name, []).append(message)
            detail = " ".join(f"{name}: {text}" if name else text for name, text in said[:5])
            return failure(request, 400, detail, fields)
        case exceptions.APIException():
            response = failure(request, error.status_code, str(error.detail))
            if challenge := getattr(error, "auth_header", None):
                response["WWW-Authenticate"] = challenge
            return response
    return None


def _flattened(detail: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, str]]:
    if isinstance(detail, dict):
        for key, inner in detail.items():
            is_general = key in ("non_field_errors", "__all__")
            yield from _flattened(inner, path if is_general else (*path, str(key)))
    elif isinstance(detail, list):
        for inner in detail:
            yield from _flattened(inner, path)
    else:
        yield ".".join(path), str(detail)
