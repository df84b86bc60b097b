"""What a fresh judge found, and what that allows one to say."""

from dataclasses import dataclass
from typing import Any, Self

from hellaswag.stats import CHANCE, Estimate


@dataclass(frozen=True)
class Finding:
    judge: str
    filtered: Estimate
    unfiltered: Estimate  # the same judge, on wrong endings drawn at random from the same pools

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        return cls(data["judge"], Estimate(**data["filtered"]), Estimate(**data["unfiltered"]))

    @property
    def reading(self) -> str:
        if self.filtered.low > CHANCE:
            return "Above chance"
        if self.filtered.high < CHANCE:
            return "Below chance, a shortcut too"
        if self.unfiltered.low <= CHANCE:
            return "Proves nothing: it learned nothing from unfiltered endings either"
        return "Not told apart from chance"
