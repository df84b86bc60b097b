"""What the OpenAPI schema says beyond what drf-spectacular finds."""

from typing import Any

from drf_spectacular.authentication import TokenScheme
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.utils import OpenApiParameter

from dashboard.errors import KINDS

_ERROR = {
    "type": "object",
    "required": ["code", "detail", "fields"],
    "properties": {
        "code": {"type": "string", "enum": [code for code, _ in KINDS.values()]},
        "detail": {"type": "string", "description": "The cause, in words."},
        "fields": {
            "type": "object",
            "description": "Messages by the name of the field at fault.",
            "additionalProperties": {"type": "array", "items": {"type": "string"}},
        },
    },
}


class BearerScheme(TokenScheme):  # type: ignore[no-untyped-call]
    target_class = "dashboard.api.conventions.BearerToken"
    name, priority = "token", 0


class Schema(AutoSchema):
    def get_override_parameters(self) -> list[Any]:
        """A part's view cannot tell that `slug` is the project's."""
        slug = OpenApiParameter("slug", str, "path", description="The project's.")
        return [slug] if "{slug}" in self.path else []


def add_errors(result: dict[str, Any], **_: Any) -> dict[str, Any]:
    components = result["components"]
    components["schemas"]["Error"] = _ERROR
    components["securitySchemes"]["pass"] = {"type": "http", "scheme": "bearer"}
    content = {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}}
    for operations in result["paths"].values():
        for operation in operations.values():
            for status, meaning in (("4XX", "Refused."), ("5XX", "Failed, or try again.")):
                operation["responses"][status] = {"description": meaning, "content": content}
    return result
