"""What docs/api.md makes public. Names may be added to it, and none taken away."""

import inspect
import json
import re
from pkgutil import resolve_name

from benchmarks.common import ROOT
from hellaswag_site.arguments import build_parser

PAGE = (ROOT / "docs/api.md").read_text()


def commands():
    (choices,) = (action.choices for action in build_parser()._actions if action.choices)
    return choices


def public(client):
    schema = client.get("/api/v1/openapi.json").json()
    found = {path: list(methods) for path, methods in schema["paths"].items()}
    found |= {name: list(s["properties"]) for name, s in schema["components"]["schemas"].items()}
    for name, parser in commands().items():
        found[f"hellaswag {name}"] = [flag for a in parser._actions for flag in a.option_strings]
    for name in re.findall(r"\| `(hellaswag\.[\w.]+)`", PAGE):
        is_error = name.endswith("Error")
        found[name] = [] if is_error else list(inspect.signature(resolve_name(name)).parameters)
    return found


def test_every_promised_route_field_flag_and_argument_is_still_there(client):
    promised, now = json.loads((ROOT / "tests/stored/1/public.json").read_text()), public(client)
    assert {name: set(parts) - set(now[name]) for name, parts in promised.items()} == {
        name: set() for name in promised
    }


def test_the_manual_lists_every_command():
    table = PAGE.partition("## Commands")[2].partition("## Python")[0]
    assert set(re.findall(r"`([a-z][a-z-]+)`", table)) == set(commands())
