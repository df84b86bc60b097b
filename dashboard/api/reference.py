"""The schema as a page. Swagger UI and Redoc both need a looser content security policy."""

import functools
import json
from collections import defaultdict
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from drf_spectacular.generators import SchemaGenerator

Json = dict[str, Any]


@functools.cache
def _schema() -> Json:
    return dict(SchemaGenerator().get_schema(public=True))  # type: ignore[no-untyped-call]


@login_not_required
def schema(_request: HttpRequest) -> HttpResponse:
    return JsonResponse(_schema(), json_dumps_params={"indent": 1})


@login_not_required
def reference(request: HttpRequest) -> HttpResponse:
    groups: dict[str, list[Json]] = defaultdict(list)
    for path, operations in _schema()["paths"].items():
        parts = path.removeprefix("/api/v1/").removeprefix("projects/{slug}/").split("/")
        group = "projects" if parts[0] in ("", "status") else parts[0]
        groups[group] += [_operation(method, path, one) for method, one in operations.items()]
    shapes = _schema()["components"]["schemas"]
    context = {
        "groups": sorted(groups.items()),
        "shapes": [
            (name, shape.get("description", ""), _fields(shape))
            for name, shape in sorted(shapes.items())
            if not name.endswith("Request") and not name.startswith("Paginated")
        ],
    }
    return render(request, "dashboard/api.html", context)


def _operation(method: str, path: str, operation: Json) -> Json:
    status, reply = next(iter(operation["responses"].items()))
    bodies: Json = operation.get("requestBody", {}).get("content", {})
    kind, body = next(iter(bodies.items()), ("", None))
    asked = [
        _field(p["name"], p["schema"] | {"description": p.get("description", "")}, p["in"])
        for p in operation.get("parameters", ())
        if p["in"] == "query" or "enum" in p["schema"]
    ]
    return {
        "method": method.upper(),
        "path": path,
        "description": operation.get("description", ""),
        "fields": asked + (_fields(_resolved(body["schema"])) if body else []),
        "is_upload": kind.startswith("multipart"),
        "status": status,
        "reply": next((_kind(one["schema"]) for one in reply.get("content", {}).values()), None),
    }


def _resolved(shape: Json) -> Json:
    return dict(_schema()["components"]["schemas"][shape["$ref"].rpartition("/")[2]])


def _fields(shape: Json) -> list[Json]:
    required = shape.get("required", ())
    return [
        _field(name, field, "required" if name in required else "")
        for name, field in shape.get("properties", {}).items()
    ]


def _field(name: str, field: Json, note: str) -> Json:
    limits = [
        f"{key} {field[key]}"
        for key in ("minimum", "maximum")
        if abs(field.get(key, 2**31)) < 2**30
    ]
    limits += [f"default {json.dumps(field['default'])}"] if "default" in field else []
    said = {"description": field.get("description", ""), "limits": ", ".join(limits)}
    return {"name": name, "note": note, "kind": _kind(field), **said}


def _kind(field: Json) -> tuple[str, str]:
    """Words, and the name of a shape to link to after them."""
    if "allOf" in field:
        return _kind(field["allOf"][0])
    if "$ref" in field:
        name = field["$ref"].rpartition("/")[2]
        if name.endswith("Request"):
            return f"object of {', '.join(_resolved(field)['properties'])}", ""
        listed = name.removeprefix("Paginated").removesuffix("List")
        return ("a page of ", listed) if name.startswith("Paginated") else ("", name)
    if field.get("type") == "array":
        words, name = _kind(field["items"])
        return f"list of {words}", name
    if "enum" in field:
        return " | ".join(json.dumps(value) for value in field["enum"]), ""
    words = "a file" if field.get("format") == "binary" else field.get("type", "JSON")
    return words + " or null" * field.get("nullable", False), ""
