"""Log formats. A user's text can start no line of its own, and no link's secret is written."""

import logging
import re

from pythonjsonlogger.json import JsonFormatter

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029]")
_SECRET_PATHS = re.compile(r"(/(?:sign-in|welcome|work)/)(?=\d+/|\w+/[\w-]{20}|\w{32})[\w/-]+")


class Plain(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")

    def format(self, record: logging.LogRecord) -> str:
        text = _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], super().format(record))
        return _SECRET_PATHS.sub(r"\1...", text).replace("\n", "\n    ")


class Json(JsonFormatter):
    def __init__(self) -> None:
        names = {"levelname": "level", "name": "logger", "exc_info": "traceback"}
        super().__init__(["levelname", "name", "message"], rename_fields=names, timestamp=True)

    def format(self, record: logging.LogRecord) -> str:
        vars(record).pop("request", None)  # Django's own addition, which prints its query
        return _SECRET_PATHS.sub(r"\1...", super().format(record))
