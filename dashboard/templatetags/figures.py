from collections.abc import Mapping
from typing import Any

from django import template

from annotation.models import Recruitment
from corpus.projects import owns
from dashboard.crowd_forms import describe_campaign
from hellaswag.money import show
from hellaswag.stats import Estimate
from hellaswag.votes.agreement import describe_agreement

register = template.Library()


@register.filter
def percent(share: float | None, digits: int = 1) -> str:
    return "\N{EN DASH}" if share is None else f"{share:.{digits}%}"


@register.filter
def points(difference: Mapping[str, float]) -> str:
    value, low, high = (100 * difference[key] for key in ("value", "low", "high"))
    return f"{value:+.1f} points ({low:+.1f} to {high:+.1f})".replace("-", "\N{MINUS SIGN}")


@register.filter
def money(minor: int, recruitment: Recruitment) -> str:
    return show(minor, recruitment.currency)


@register.filter
def estimate(figures: Mapping[str, Any]) -> str:
    return str(Estimate(**figures))


register.filter("agreement", describe_agreement)
register.filter("tasks", describe_campaign)
register.filter("owns", owns)
