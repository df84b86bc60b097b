from django.http import Http404, HttpResponse
from django.utils.http import content_disposition_header

from hellaswag.evaluation.tables import FORMATS, Table


def attachment(content: bytes | str, name: str, kind: str = "text/plain") -> HttpResponse:
    response = HttpResponse(content, f"{kind}; charset=utf-8" if kind.startswith("text") else kind)
    response["Content-Disposition"] = content_disposition_header(True, name) or ""
    return response


def table_file(table: Table, name: str, suffix: str) -> HttpResponse:
    if suffix not in FORMATS:
        raise Http404
    return attachment(FORMATS[suffix](table), f"{name}.{suffix}")
