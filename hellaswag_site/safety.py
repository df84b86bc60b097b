"""Settings with which the site refuses to start."""

from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import urlsplit

LOOPBACK = ("localhost", "127.0.0.1", "[::1]", "::1")
SHORTEST_SETTLING = 180


def _is_weak(secret: str, length: int) -> bool:
    return len(secret) < length or len(set(secret)) < 10 or secret.startswith("django-insecure")


def problems(settings: Mapping[str, Any]) -> Iterator[str]:
    public = urlsplit(settings["PUBLIC_URL"])
    if settings["FILES_URL"] and not settings["FILES_URL"].startswith("s3://"):
        yield "FILES_URL must be of the form s3://BUCKET/PREFIX."
    if settings["PUBLIC_URL"] and (public.path or public.query or not public.hostname):
        yield "PUBLIC_URL must be an address with no path, such as https://rate.example.org."
    elif settings["DEPLOYED"]:
        yield from _when_deployed(settings)
    elif others := [host for host in settings["ALLOWED_HOSTS"] if host not in LOOPBACK]:
        yield f"To serve {others[0]}, put the site behind HTTPS, and set PUBLIC_URL to https://..."


def _when_deployed(settings: Mapping[str, Any]) -> Iterator[str]:
    if settings["DEBUG"]:
        yield "HELLASWAG_DEBUG shows secrets to visitors. Unset it."
    if _is_weak(settings["SECRET_KEY"], 50):
        yield "SECRET_KEY needs 50 random characters or more."
    if settings["METRICS_TOKEN"] and _is_weak(settings["METRICS_TOKEN"], 20):
        yield "METRICS_TOKEN needs 20 random characters or more."
    if any(host.startswith(("*", ".")) for host in settings["ALLOWED_HOSTS"]):
        yield "ALLOWED_HOSTS must name each host, with no wildcard."
    if settings["PROXIES"] < 1:
        yield "PROXIES must be at least 1: the site itself speaks no HTTPS."
    for key, name in (
        ("PROLIFIC_TOKEN", "PROLIFIC_API_URL"),
        ("MTURK_ACCESS_KEY_ID", "MTURK_ENDPOINT"),
    ):
        platform = urlsplit(settings[name])
        if settings[key] and platform.hostname not in LOOPBACK:
            if platform.scheme != "https":
                yield f"{name} must use HTTPS, or it would give the key away."
            if settings["CROWD_SETTLE_SECONDS"] < SHORTEST_SETTLING:
                yield f"CROWD_SETTLE_SECONDS under {SHORTEST_SETTLING} could pay someone twice."
