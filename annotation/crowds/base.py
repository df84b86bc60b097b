"""What a crowd must do. Every crowd lets people in and out; a platform also hires and pays them."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from annotation.models import Payment, Posting, Recruitment, Sitting
from hellaswag.errors import WorkbenchError

_ID = re.compile(r"[\w.@+-]{1,100}", re.ASCII)


@dataclass(frozen=True)
class Arrival:
    """Who a visitor claims to be."""

    worker: str
    remote_id: str = ""
    posting: str = ""
    submit_to: str = ""


@dataclass(frozen=True)
class Exit:
    """The way back. With `fields`, the browser posts them to `url` as a form."""

    advice: str = ""
    button: str = ""
    url: str = ""
    fields: dict[str, str] = field(default_factory=dict)
    code: str = ""


class Crowd(ABC):
    def __init__(self, recruitment: Recruitment) -> None:
        self.recruitment = recruitment

    @abstractmethod
    def read_arrival(self, query: Mapping[str, str]) -> Arrival | None:
        """None for someone who is only looking. Raises WorkbenchError for a bad address."""

    @abstractmethod
    def vouches_for(self, arrival: Arrival) -> bool:
        """False while it cannot say. Raises WorkbenchError if it knows the claim to be false."""

    @abstractmethod
    def exit_for(self, sitting: Sitting) -> Exit:
        """For a sitting that has an outcome."""


def read_id(query: Mapping[str, str], name: str) -> str:
    value = query.get(name, "")
    if not _ID.fullmatch(value) or not value.strip("."):
        raise WorkbenchError(
            f"This address has no valid {name}. Open the task from the site that sent you."
        )
    return value


@dataclass(frozen=True)
class Price:
    currency: str
    fee: int  # on one reward
    balance: int


@dataclass(frozen=True)
class Submission:
    remote_id: str
    worker: str
    status: Sitting.Status
    seconds: float | None = None


@dataclass(frozen=True)
class Census:
    """A posting as the platform has it."""

    places: int
    is_open: bool | None  # None: it is full, and can be neither opened nor closed
    free: int
    working: int
    submissions: list[Submission]


@dataclass(frozen=True)
class Draft:
    """A bonus that is ready to be sent."""

    fee: int
    remote_id: str = ""
    earlier: int = 0  # see `Payment.earlier`


class Platform(Crowd):
    """Its calls raise the errors in `calls`."""

    most_places: ClassVar[int | None]  # in one posting; None: one posting holds them all
    repeats_bonuses_safely: ClassVar[bool]
    enforces_minimum_wage: ClassVar[bool]
    objections: ClassVar[tuple[Sitting.Objection, ...]]
    rejection_categories: ClassVar[tuple[str, ...]] = ()
    shortest_rejection: ClassVar[int] = 1  # characters

    @classmethod
    @abstractmethod
    def endpoint(cls) -> str: ...

    @classmethod
    @abstractmethod
    def missing_settings(cls) -> list[str]: ...

    @property
    def allowed_minutes(self) -> int:
        """Well above Prolific's least, 2 + 2t + 2 sqrt(t), so that nobody need hurry."""
        estimate = self.recruitment.minutes
        return math.ceil(15 + 3 * estimate)

    @abstractmethod
    def price(self) -> Price: ...

    @abstractmethod
    def find(self, posting: Posting) -> str | None:
        """Its id, by its token, if an earlier call created it."""

    @abstractmethod
    def create(self, posting: Posting) -> str: ...

    @abstractmethod
    def survey(self, posting: Posting) -> Census: ...

    @abstractmethod
    def enlarge(self, posting: Posting) -> None:
        """From `seen_places` to `places`. Repeating it adds no more."""

    @abstractmethod
    def set_open(self, posting: Posting, is_open: bool) -> None:
        """Closing it lets those at work finish."""

    @abstractmethod
    def retire(self, posting: Posting) -> None:
        """The last call for a closed posting."""

    @abstractmethod
    def approve(self, sitting: Sitting) -> None:
        """Repeating it pays no more."""

    @abstractmethod
    def object_to(self, sitting: Sitting) -> None: ...

    @abstractmethod
    def draft_bonus(self, payment: Payment) -> Draft:
        """Moves no money."""

    @abstractmethod
    def send_bonus(self, payment: Payment, draft: Draft) -> bool:
        """False when the platform has only promised to pay."""

    @abstractmethod
    def has_paid(self, payment: Payment) -> bool: ...

    def make_gate(self) -> str:
        """The id of what keeps chosen workers from the postings. Empty if there can be none."""
        return ""

    def set_kept_out(self, worker: str, kept_out: bool) -> None:
        raise NotImplementedError("Only a platform that has a gate is asked.")
