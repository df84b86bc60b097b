"""Text on its way into a CSV file."""


def inert(text: str) -> str:
    """A spreadsheet would run such a cell as a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
