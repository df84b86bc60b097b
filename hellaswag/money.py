"""Sums of money, as whole cents or pence."""

from decimal import Decimal

_SYMBOLS = {"USD": "$", "GBP": "£"}
# An hour's pay. Prolific demands it; MTurk has no minimum, and is held to the same.
MINIMUM_WAGE = {"USD": 800, "GBP": 600}


def to_minor(amount: Decimal) -> int:
    return int(amount.scaleb(2).to_integral_exact())


def to_major(minor: int) -> Decimal:
    """With two decimals, such as 1.50."""
    return Decimal(minor).scaleb(-2)


def show(minor: int, currency: str) -> str:
    sign = "-" if minor < 0 else ""
    return f"{sign}{_SYMBOLS.get(currency, f'{currency} ')}{to_major(abs(minor)):,}"


def share_of(amount: int, part: int, whole: int) -> int:
    """Rounded up, so that nobody is paid short and no fee is underestimated."""
    return -(-amount * part // whole)


def hourly(amount: int, seconds: float) -> int:
    """Rounded down, so that a wage is never flattered."""
    return int(amount * 3600 / max(1.0, seconds))
