"""Forms for validation: its rules, its texts, its checks and its reviews."""

from typing import Any

from django import forms

from annotation import checks
from annotation.models import Campaign, Role, Showing
from hellaswag.errors import WorkbenchError
from hellaswag.formats.cells import MAX_CHARACTERS
from hellaswag.screening import Prompt
from workflow.loop import Policy


def _count(label: str, least: int, most: int, help_text: str = "", **options: Any) -> forms.Field:
    return forms.IntegerField(
        label=label, min_value=least, max_value=most, help_text=help_text, **options
    )


def _text(label: str, rows: int, **options: Any) -> forms.Field:
    widget = forms.Textarea({"rows": rows, "dir": "auto"})
    return forms.CharField(label=label, max_length=MAX_CHARACTERS, widget=widget, **options)


class PolicyForm(forms.Form):
    min_votes = _count("Fewest votes for an item", 1, 25, "1 if you work alone.")
    max_votes = _count("Most votes for an item", 1, 25, "No more than the people that you have.")
    confidence = forms.FloatField(
        label="Confidence at which to stop asking",
        min_value=0.5,
        max_value=0.999,
        widget=forms.NumberInput({"step": "any"}),
    )
    majority = forms.BooleanField(
        label="Count all votes alike, instead of weighing them by reliability", required=False
    )
    max_showings = _count("Showings before an item is dropped", 1, 10)
    allow_repeats = forms.BooleanField(
        label="A person may see an item or its source again",
        required=False,
        help_text="A small team needs this. It can give answers away, so releases record it.",
    )
    quiz_size = _count("Quiz questions", 0, 20, "Four in five must be right. 0 for no quiz.")
    check_every = _count("Tasks for each hidden check", 0, 100, "0 for no checks.")
    pause_careless = forms.BooleanField(label="Pause people who are flagged", required=False)
    batch_size = _count("Items in a batch", 1, 5000)
    target = _count("Stop at this many approved items", 1, 10**9, "Empty for all.", required=False)
    retrain_every = _count(
        "Retrain after this many approvals", 1, 10**9, "Empty for never.", required=False
    )
    GROUPS = (("Verdicts", 6), ("Quality", 3), ("Pace", 3))

    def groups(self) -> list[tuple[str, list[forms.BoundField]]]:
        fields = iter(self)
        return [(title, [next(fields) for _ in range(size)]) for title, size in self.GROUPS]

    def clean(self) -> dict[str, Any]:
        if not self.errors:
            try:
                self.policy = Policy(**self.cleaned_data)
            except WorkbenchError as error:
                raise forms.ValidationError(str(error)) from None
        return self.cleaned_data


class GuidanceForm(forms.Form):
    consent = _text("Consent", 9, help_text="Each person's record keeps the text they agreed to.")
    instructions = _text("Instructions", 9)


class KeyedTaskForm(forms.Form):
    role = forms.ChoiceField(
        label="Use",
        choices=[
            (Role.CHECK, "Hidden check"),
            (Role.QUIZ, "Quiz question"),
            (Role.EXAMPLE, "Worked example"),
        ],
    )
    category = forms.CharField(max_length=200, required=False)
    context = _text("Context", 3)
    opening = forms.CharField(
        label="Words that begin every ending",
        max_length=200,
        required=False,
        help_text="Usually none.",
    )
    true_ending = _text("True ending", 1)
    wrong_endings = _text("Wrong endings, one on each line", 5)
    explanation = _text("Explanation", 2, required=False, help_text="A check needs none.")

    def write(self, campaign: Campaign, replacing: Showing | None = None) -> Showing:
        data = self.cleaned_data
        prompt = Prompt(data["context"], data["true_ending"], data["category"], data["opening"])
        wrong = [line.strip() for line in data["wrong_endings"].splitlines() if line.strip()]
        return checks.write(campaign, data["role"], prompt, wrong, data["explanation"], replacing)


class EditForm(forms.Form):
    context = _text("Context", 3)

    def __init__(self, *args: Any, endings: list[str], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for rank, text in enumerate(endings):
            label = f"Wrong ending {rank}" if rank else "True ending"
            self.fields[f"ending{rank}"] = _text(label, 1, initial=text)

    def endings(self) -> list[str]:
        return [text for name, text in self.cleaned_data.items() if name != "context"]
