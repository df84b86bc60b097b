"""What a causal model is asked, worded as lm-evaluation-harness words it."""

import re

from hellaswag.datasets import Dataset, meanings_of
from hellaswag.formats import pairs

Request = tuple[str, list[str]]  # a query, and the answers that may follow it after a space


def _clean(text: str) -> str:
    """The harness's treatment of WikiHow's markers, with its quirks."""
    text = text.strip().replace(" [title]", ". ")
    return re.sub(r"\[.*?\]", "", text).replace("  ", " ")


def requests_for(dataset: Dataset, *, with_context: bool = True) -> list[Request]:
    if not dataset.classes:
        return [
            (_clean(query) if with_context else "", [_clean(option) for option in e.options])
            for e in dataset.examples
            for query in [
                f"{e.category}: " * bool(e.category) + f"{e.context} {e.opening.capitalize()}"
            ]
        ]
    meanings = meanings_of(dataset)
    three = pairs.CONTRADICTION in meanings
    replies = {pairs.ENTAILMENT: "True", pairs.NEUTRAL: "Neither" if three else "False"}
    question = "True, False or Neither?" if three else "True or False?"
    return [
        (
            f"{e.context}\n" * with_context + f"Question: {e.options[0]} {question}\nAnswer:",
            [replies.get(meaning, "False") for meaning in meanings],
        )
        for e in dataset.examples
    ]
