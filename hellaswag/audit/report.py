"""An audit's JSON as HTML: a whole page that needs no other file, or the part for a dashboard."""

from collections.abc import Mapping
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from hellaswag.audit.flags import FALSE_ALARMS, PREDICTABLE
from hellaswag.stats import Estimate

_TEMPLATES = Environment(
    loader=PackageLoader("hellaswag.audit"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
)
_TEMPLATES.globals |= {"PREDICTABLE": PREDICTABLE, "FALSE_ALARMS": FALSE_ALARMS}


def _percent(share: float, digits: int = 1) -> str:
    return f"{share:.{digits}%}"


def _estimate(figures: Mapping[str, Any]) -> Estimate:
    value = figures["accuracy" if "accuracy" in figures else "value"]
    return Estimate(value, figures["low"], figures["high"], figures["items"])


_TEMPLATES.filters |= {"percent": _percent, "count": "{:,}".format, "estimate": _estimate}


def render_page(audit: Mapping[str, Any]) -> str:
    return _TEMPLATES.get_template("page.html").render(audit=audit)


def render_findings(audit: Mapping[str, Any]) -> str:
    """Escaped, and styled by the classes that the page and the dashboard share."""
    return _TEMPLATES.get_template("findings.html").render(audit=audit)
