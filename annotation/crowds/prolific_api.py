"""Calls to Prolific's REST API."""

from collections.abc import Iterator
from itertools import count
from typing import Any

import requests
from django.conf import settings
from urllib3.exceptions import ConnectTimeoutError

from annotation.crowds import calls
from annotation.crowds.calls import RefusedError, UnavailableError, UnknownOutcomeError

PAGE_SIZE = 100


def get(path: str, *, attempts: int = calls.ATTEMPTS, **query: Any) -> Any:
    def attempt() -> Any:
        return body_of(request("GET", path, params=query))

    return calls.patiently(attempt, harmless=True, attempts=attempts)


def send(path: str, body: object, *, method: str = "POST", harmless: bool = False) -> Any:
    """Returns the response, whose body some calls leave empty."""
    return calls.patiently(lambda: request(method, path, json=body), harmless=harmless)


def pages(path: str, **query: Any) -> Iterator[dict[str, Any]]:
    """By number, so that the token never follows a link. A page past the last would be a 404."""
    for page in count(1):
        reply = get(path, page=page, page_size=PAGE_SIZE, **query)
        yield from reply["results"]
        if not (reply.get("_links", {}).get("next") or {}).get("href"):
            return


def body_of(response: requests.Response) -> Any:
    try:
        return response.json()
    except ValueError:
        raise UnknownOutcomeError("Prolific's reply is not JSON.") from None


def _sign(prepared: requests.PreparedRequest) -> requests.PreparedRequest:
    prepared.headers["Authorization"] = f"Token {settings.PROLIFIC_TOKEN}"
    return prepared


def request(method: str, path: str, **content: Any) -> requests.Response:
    try:
        response = requests.request(
            method,
            f"{settings.PROLIFIC_API_URL}/{path}/",
            auth=_sign,  # not as a header, which a .netrc file would replace
            timeout=(calls.CONNECT_SECONDS, calls.READ_SECONDS),
            allow_redirects=False,
            **content,
        )
    except requests.RequestException as error:
        # Any failure to connect is one of these, a refused connection too.
        if isinstance(getattr(next(iter(error.args), None), "reason", None), ConnectTimeoutError):
            raise UnavailableError("Prolific cannot be reached.") from None
        raise UnknownOutcomeError(f"Prolific gave no reply ({type(error).__name__}).") from None
    status = response.status_code
    if status < 300:
        return response
    if status == 429:
        raise UnavailableError("Prolific is throttling calls.")
    if status == 408 or not 400 <= status < 500:
        raise UnknownOutcomeError(f"Prolific failed with status {status}.")
    said = calls.scrubbed(_detail(response), settings.PROLIFIC_TOKEN)
    raise RefusedError(f"Prolific refused ({status}): {said}", str(status))


def _detail(response: requests.Response) -> str:
    try:
        return _flatten(response.json()["error"]["detail"])
    except (ValueError, KeyError, TypeError):
        return response.reason


def _flatten(detail: object) -> str:
    if isinstance(detail, dict):
        return " ".join(f"{name}: {_flatten(value)}" for name, value in detail.items())
    return " ".join(map(_flatten, detail)) if isinstance(detail, list) else str(detail)
