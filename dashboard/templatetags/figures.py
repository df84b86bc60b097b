from collections.abc import Mapping

from django import template

from hellaswag.stats import Estimate

register = template.Library()


@register.filter
def percent(share: float | None, digits: int = 1) -> str:
    return "\N{EN DASH}" if share is None else f"{share:.{digits}%}"


@register.filter
def points(difference: Mapping[str, float]) -> str:
    value, low, high = (100 * difference[key] for key in ("value", "low", "high"))
    return f"{value:+.1f} points ({low:+.1f} to {high:+.1f})".replace("-", "\N{MINUS SIGN}")


@register.filter
def estimate(stored: dict[str, float]) -> Estimate:
    return Estimate(stored["value"], stored["low"], stored["high"], int(stored["items"]))
