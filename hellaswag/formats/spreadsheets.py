"""Text on its way into a CSV file."""

import re

_FORMULA = re.compile(r"(?!-[0-9]+\Z)\s*[=+@-]")  # a label such as -1 is only a number


def inert(text: str) -> str:
    """A spreadsheet would run such a cell as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text
