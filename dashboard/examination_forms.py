"""Forms that start an audit or an evaluation."""

from typing import Any

from django import forms
from django.contrib.auth.models import AnonymousUser, User

from corpus.models import Project
from corpus.uploads import on_disk
from dashboard.forms import ReadingForm, names_a_folder
from filtering import examining, snapshots
from filtering.models import Audit, Evaluation, Snapshot, Transfer
from hellaswag.evaluation.baselines import ABLATIONS, DEFAULT_MODEL, KINDS, Baseline
from hellaswag.formats.datasets import read_dataset
from hellaswag.presets import QUICK
from workflow.subjects import snapshot_for, subjects


class ExaminationForm(forms.Form):
    """`start` may raise WorkbenchError, and returns what to show next."""

    heading: str
    button: str

    def __init__(
        self, *args: Any, project: Project, user: User | AnonymousUser, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self.project, self._may_use_folders = project, user.is_superuser
        choices = subjects(project)
        for name in self.fields.keys() & {"dataset", "test_on", "train_on", "datasets"}:
            field: Any = self.fields[name]
            field.choices = [*field.choices, *choices]

    def clean_model(self) -> str:
        name = str(self.cleaned_data["model"])
        if names_a_folder(name) and not self._may_use_folders:
            raise forms.ValidationError("Give a hub name. Only an admin may name a folder.")
        return name

    def snapshot(self, field: str = "dataset") -> Snapshot:
        return snapshot_for(self.project, self.cleaned_data[field])

    def optional(self, field: str) -> Snapshot | None:
        return self.snapshot(field) if self.cleaned_data[field] else None

    def start(self) -> Audit | Evaluation | Transfer | Snapshot:
        raise NotImplementedError


class DatasetForm(ExaminationForm, ReadingForm):
    heading, button = "Add a file", "Add the file"
    file = forms.FileField(
        help_text="Multiple choice (HellaSwag, SWAG) or entailment pairs (SNLI, SciTail, RTE). It "
        "is kept for audits and evaluations, and adds no item to the project."
    )

    def start(self) -> Snapshot:
        upload = self.cleaned_data["file"]
        with on_disk(upload) as path:
            dataset = read_dataset(path, name=upload.name, **self.options())
        return snapshots.of_file(self.project, dataset)


class AuditForm(ExaminationForm):
    heading, button = "Look for shortcuts", "Start the audit"
    dataset = forms.ChoiceField(label="Audit")
    test_on = forms.ChoiceField(
        label="Test on", required=False, choices=[("", "Its own held-out sources")]
    )
    model = forms.CharField(
        label="Also fine-tune an encoder",
        required=False,
        max_length=200,
        help_text=f"Optional and slow. A name on huggingface.co, such as {DEFAULT_MODEL}.",
    )

    def start(self) -> Audit:
        return examining.start_audit(
            self.snapshot(), self.optional("test_on"), encoder=self.cleaned_data["model"]
        )


class ZeroShotForm(ExaminationForm):
    heading, button = "Score a language model", "Score it"
    dataset = forms.ChoiceField(label="Score on")
    model = forms.CharField(
        max_length=200,
        initial=QUICK.generation.model,
        help_text="A causal model on huggingface.co.",
    )
    without_context = forms.BooleanField(
        label="Also with the context removed", required=False, initial=True
    )

    def start(self) -> Evaluation:
        data = self.cleaned_data
        return examining.start_zero_shot(
            self.snapshot(), data["model"], without_context=data["without_context"]
        )


class _BaselineForm(ExaminationForm):
    kind = forms.ChoiceField(label="Baseline", choices=KINDS)
    model = forms.CharField(
        required=False,
        max_length=200,
        help_text=f"The encoder, or the source of word vectors. Empty: {DEFAULT_MODEL}.",
    )
    without = forms.MultipleChoiceField(
        label="DeIsTe without",
        choices=ABLATIONS,
        widget=forms.CheckboxSelectMultiple,
        required=False,
    )

    def baseline(self) -> Baseline:
        data = self.cleaned_data
        return Baseline(data["kind"], data["model"], without=data["without"])


class TrainingForm(_BaselineForm):
    heading, button = "Train a baseline", "Train and score it"
    dataset = forms.ChoiceField(label="Score on")
    train_on = forms.ChoiceField(
        label="Train on", required=False, choices=[("", "Its own training part")]
    )
    field_order = ("dataset", "train_on")

    def start(self) -> Evaluation:
        return examining.start_training(self.snapshot(), self.baseline(), self.optional("train_on"))


class TransferForm(_BaselineForm):
    heading, button = "Transfer between datasets", "Train on each, and test on all"
    datasets = forms.MultipleChoiceField(label="Datasets", widget=forms.CheckboxSelectMultiple)
    field_order = ("datasets",)

    def start(self) -> Transfer:
        read = [snapshot_for(self.project, key) for key in self.cleaned_data["datasets"]]
        return examining.start_transfer(read, self.baseline())


class PredictionsForm(ExaminationForm):
    heading, button = "Score a file of predictions", "Score the predictions"
    dataset = forms.ChoiceField(label="Score on")
    name = forms.CharField(label="The model's name", max_length=200)
    file = forms.FileField(
        help_text="The columns ind and prediction, from 0 or as a letter, for every test item."
    )

    def start(self) -> Evaluation:
        name, upload = self.cleaned_data["name"], self.cleaned_data["file"]
        with on_disk(upload) as path:
            return examining.score_predictions(self.snapshot(), path, name, upload.name)


FORMS: dict[str, type[ExaminationForm]] = {
    "audit": AuditForm,
    "zero-shot": ZeroShotForm,
    "baseline": TrainingForm,
    "transfer": TransferForm,
    "predictions": PredictionsForm,
    "file": DatasetForm,
}
