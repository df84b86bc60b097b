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
_TEMPLATES.filters |= {
    "percent": lambda share, digits=1: f"{share:.{digits}%}",
    "count": lambda number: f"{number:,}",
    "estimate": lambda d: Estimate(d.get("accuracy", d.get("value")), d["low"], d["high"], 0),
}


def render_page(audit: Mapping[str, Any]) -> str:
    return _TEMPLATES.get_template("page.html").render(audit=audit)


def render_findings(audit: Mapping[str, Any]) -> str:
    """Escaped, and styled by the classes that the page and the dashboard share."""
    return _TEMPLATES.get_template("findings.html").render(audit=audit)
