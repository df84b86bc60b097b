"""Forms that launch a crowd."""

import json
import re
import uuid
from decimal import Decimal
from typing import Any, ClassVar

from django import forms
from django.core.validators import URLValidator
from django.utils.crypto import salted_hmac

from annotation.crowds.links import is_address
from annotation.crowds.recruitments import Quote, quote
from annotation.models import Campaign, Recruitment
from corpus.models import Project
from hellaswag import money
from workflow.recruiting import votes_needed

DESCRIPTION = (
    "Read the start of a short description, and judge which endings could come next. You need "
    "fluent English. There is a short quiz, and some tasks check for attention."
)


class MoneyField(forms.DecimalField):
    """Typed in pounds or dollars, and cleaned to pence or cents."""

    def __init__(self, most: int, **options: Any) -> None:
        super().__init__(min_value=Decimal("0.01"), max_value=most, decimal_places=2, **options)
        self.most = most

    def clean(self, value: Any) -> Any:
        return money.to_minor(super().clean(value))


def reward_field(**options: Any) -> MoneyField:
    return MoneyField(500, **options)


def budget_field(**options: Any) -> MoneyField:
    return MoneyField(10_000_000, label="Budget, with fees", **options)


def _count(label: str, least: int, most: int, initial: int | None, **options: Any) -> forms.Field:
    return forms.IntegerField(
        label=label, min_value=least, max_value=most, initial=initial, **options
    )


class LaunchForm(forms.Form):
    """A field that is not one of a recruitment's own becomes an option."""

    key = forms.UUIDField(
        widget=forms.HiddenInput,
        initial=uuid.uuid4,
        help_text="Random, and part of its address. The same key launches nothing more.",
    )
    campaign: "forms.ModelChoiceField[Campaign]" = forms.ModelChoiceField(
        None, label="Tasks", empty_label=None
    )
    title = forms.CharField(max_length=128, initial="Which ending comes next?")
    GROUPS: ClassVar[dict[str, tuple[str, ...]]]

    def __init__(self, *args: Any, project: Project, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        field: Any = self.fields["campaign"]
        field.queryset = project.campaigns.select_related("study__release").order_by("pk")
        field.label_from_instance = describe_campaign

    def groups(self) -> list[tuple[str, list[forms.BoundField]]]:
        return [(title, [self[name] for name in names]) for title, names in self.GROUPS.items()]

    def to_recruitment(self, crowd: str) -> Recruitment:
        own = {field.name for field in Recruitment._meta.fields}
        return Recruitment(
            crowd=crowd,
            options={name: value for name, value in self.cleaned_data.items() if name not in own},
            **{name: value for name, value in self.cleaned_data.items() if name in own},
        )


def describe_campaign(campaign: Campaign) -> str:
    if campaign.kind == Campaign.Kind.RATE:
        return "Validation"
    return f"Human accuracy of version {campaign.study.release.version}"


class PaidForm(LaunchForm):
    description = forms.CharField(
        max_length=1500, initial=DESCRIPTION, widget=forms.Textarea({"rows": 5, "dir": "auto"})
    )
    tasks = _count("Tasks in a sitting", 1, 500, 25, help_text="With the quiz and the checks.")
    minutes = _count("Minutes that a sitting takes", 1, 240, 15)
    reward = reward_field(
        label="Pay for a sitting", initial="3.00", help_text="In your account's currency."
    )
    budget = budget_field(help_text="Never exceeded. You can raise it later.")
    at_once = _count("Most people at once", 1, 500, 10)
    review_hours = _count(
        "Hours before work is paid", 0, 120, 24, help_text="Your time to reject it, if you must."
    )
    GROUPS: ClassVar[dict[str, tuple[str, ...]]] = {
        "Work": ("campaign", "title", "description", "tasks", "minutes"),
        "Money": ("reward", "budget", "at_once", "review_hours"),
    }

    def priced(self, crowd: str) -> tuple[Quote, str]:
        """With the seal that confirms it, which holds only for these terms and this fee."""
        offer = self.to_recruitment(crowd)
        found = quote(offer, votes_needed(offer.campaign))
        terms = repr([sorted(self.cleaned_data.items()), offer.currency, offer.fee])
        return found, salted_hmac(__name__, terms, algorithm="sha256").hexdigest()


class MTurkForm(PaidForm):
    approval_rate = _count("Least approval rate, in percent", 0, 100, 97)
    approved_hits = _count("Fewest approved HITs", 0, 100_000, 500)
    countries = forms.CharField(
        required=False, initial="US, GB, CA, AU", help_text="Two-letter codes. Empty for all."
    )
    qualification = forms.RegexField(
        r"^[A-Z0-9]{1,64}$", label="Id of a qualification of your own", required=False
    )
    adult = forms.BooleanField(label="Only workers who accept adult content", required=False)
    GROUPS = PaidForm.GROUPS | {
        "Who": ("approval_rate", "approved_hits", "countries", "qualification", "adult")
    }

    def clean_countries(self) -> list[str]:
        codes = re.findall(r"[^\s,;]+", self.cleaned_data["countries"].upper())
        if len(codes) > 30 or not all(re.fullmatch("[A-Z]{2}", code) for code in codes):
            raise forms.ValidationError("Give at most 30 two-letter codes, such as US, GB.")
        return codes

    def clean_qualification(self) -> str:
        if self.cleaned_data["qualification"] in _MASTERS:
            raise forms.ValidationError("Masters cost an extra fee, which the budget cannot count.")
        return str(self.cleaned_data["qualification"])


_MASTERS = ("2F1QJWKUDD8XADTFD2Q0G6UTO95ALH", "2ARFPLSP75KLA8M8DH1HTEQVJT3SY6")


class ProlificForm(PaidForm):
    sittings_each = _count(
        "Most sittings for one person", 1, 100, 5, help_text="Only the first has the quiz."
    )
    devices = forms.MultipleChoiceField(
        choices=[(name, name.capitalize()) for name in ("desktop", "tablet", "mobile")],
        initial=["desktop", "tablet"],
        widget=forms.CheckboxSelectMultiple,
    )
    filters = forms.CharField(
        required=False,
        widget=forms.Textarea({"rows": 4}),
        help_text='Optional, in Prolific\'s JSON: [{"filter_id": "…", "selected_values": ["…"]}]',
    )
    GROUPS = PaidForm.GROUPS | {"Who": ("sittings_each", "devices", "filters")}

    def clean_filters(self) -> list[dict[str, Any]]:
        try:
            filters = json.loads(self.cleaned_data["filters"] or "[]")
        except (ValueError, RecursionError):
            filters = None
        if not isinstance(filters, list) or not all(
            isinstance(one, dict) and "filter_id" in one for one in filters
        ):
            raise forms.ValidationError("Give a JSON list of objects, each with a filter_id.")
        return filters


class _WayBack(forms.CharField):
    def __init__(self, **options: Any) -> None:
        super().__init__(max_length=1000, **options)

    def validate(self, value: str) -> None:
        super().validate(value)
        if is_address(value):
            URLValidator(["https", "http"])(value)
        elif re.search("[/:]", value):
            raise forms.ValidationError("An address starts with https://.")


class ParticipantLinkForm(LaunchForm):
    parameter = forms.RegexField(
        r"^[A-Za-z]\w{0,39}$",
        label="Parameter that holds the participant's id",
        initial="participantId",
        help_text="Connect sends participantId. In SONA, add ?participantId=%SURVEY_CODE%.",
    )
    tasks = _count("Tasks for each person", 1, 500, 25, help_text="With the quiz and the checks.")
    places = _count("Most people", 1, 100_000, 100)
    completion = _WayBack(
        label="Completion code, or address to return to",
        help_text="In an address, {id} becomes the participant's id.",
    )
    screened_out = _WayBack(
        label="The same, for those screened out",
        required=False,
        help_text="Connect needs its partial completion here. Empty: as above.",
    )
    GROUPS: ClassVar[dict[str, tuple[str, ...]]] = {
        "Work": ("campaign", "title", "tasks", "places"),
        "Arriving and leaving": ("parameter", "completion", "screened_out"),
    }


class TeamLinkForm(LaunchForm):
    tasks = _count(
        "Tasks for each person", 1, 5000, None, required=False, help_text="Empty: no end."
    )
    places = _count("Most people", 1, 100_000, 50)
    GROUPS: ClassVar[dict[str, tuple[str, ...]]] = {
        "Work": ("campaign", "title", "tasks", "places")
    }


FORMS: dict[str, type[LaunchForm]] = {
    "prolific": ProlificForm,
    "mturk": MTurkForm,
    "link": ParticipantLinkForm,
    "team": TeamLinkForm,
}
