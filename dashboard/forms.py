import os
import re
from itertools import islice
from typing import Any

from django import forms
from django.conf import settings

from corpus.models import ABOUT, Member, Project
from corpus.uploads import Upload
from hellaswag import presets
from hellaswag.settings import Settings

PREVIEWED = 5
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")


def names_a_folder(model: str) -> bool:
    """`Path.exists` would raise for a name too long to be a file's."""
    return bool(model) and (not _HUB_NAME.fullmatch(model) or os.path.exists(model))  # noqa: PTH110


class ReadingForm(forms.Form):
    """What a file may need to be understood. Its fields are named as the reader's options are."""

    columns = forms.CharField(
        required=False,
        max_length=1000,
        help_text="By other names: context=Scene, ending=Next; or endings=A+B+C, label=Key.",
    )
    labels_from = forms.TypedChoiceField(
        label="Labels count from",
        choices=[("", "Whatever is clear from the file"), (0, "0"), (1, "1")],
        coerce=int,
        empty_value=None,
        required=False,
    )
    sheet = forms.CharField(required=False, max_length=100, help_text="Of a workbook.")
    encoding = forms.CharField(
        required=False, max_length=40, empty_value=None, help_text="Such as cp1251."
    )

    def options(self) -> dict[str, Any]:
        return {name: self.cleaned_data[name] for name in ReadingForm.base_fields}

    def reading_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in ReadingForm.base_fields]


class UploadForm(ReadingForm):
    needs_a_file = True
    upload: Upload | None = None
    file = forms.FileField(
        required=False,
        help_text="Excel, CSV, JSONL, Parquet or plain text. Columns: context and ending, or text "
        "for whole passages. Optional: category, and source_id for rows from the same document.",
    )
    ending_sentences = forms.TypedChoiceField(
        label="Sentences in an ending",
        choices=[(n, str(n)) for n in (1, 2, 3)],
        coerce=int,
        initial=1,
        help_text="Used only to cut whole passages.",
    )
    limit = forms.IntegerField(
        label="Most items",
        min_value=1,
        max_value=10**9,
        required=False,
        help_text="Sampled across sources. Leave empty to take them all.",
    )
    keep_wrong_endings = forms.BooleanField(
        label="The file is a finished benchmark: keep its wrong endings", required=False
    )
    skip_bad_rows = forms.BooleanField(label="Leave bad rows out, and list them", required=False)

    def clean_file(self) -> None:
        """It is kept, so that a preview or a mistake costs no second upload."""
        file, ticket = self.cleaned_data["file"], self.data.get("ticket", "")
        self.upload = Upload.keep(file) if file else Upload.from_ticket(ticket)
        if self.upload is None and (ticket or self.needs_a_file or "preview" in self.data):
            raise forms.ValidationError("Choose a file.")

    @property
    def kept(self) -> Upload:
        assert self.upload is not None
        return self.upload

    def options(self) -> dict[str, Any]:
        data = self.cleaned_data
        own = {name: data[name] for name in ("ending_sentences", "limit", "skip_bad_rows")}
        return super().options() | own | {"true_endings_only": not data["keep_wrong_endings"]}

    def preview(self, found: dict[str, Any]) -> None:
        """Fills in `columns` first, since they help most when the rest raises FormatError."""
        with self.kept.reader(self.options() | {"limit": None}) as reader:
            found["columns"] = reader.headers()
            found |= {"items": list(islice(reader, PREVIEWED)), "notes": reader.notes}


class NewProjectForm(UploadForm):
    name = forms.CharField(max_length=60)
    field_order = ("name",)
    needs_a_file = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        file = self.fields["file"]
        file.help_text = f"{file.help_text} Leave it out to audit other files, or add text later."


class BuildForm(forms.Form):
    preset = forms.ChoiceField(
        choices=[
            ("quick", "Quick: small models, for a laptop"),
            ("standard", "Standard: for one GPU"),
            ("paper", "Paper: the published procedure, for a large GPU"),
        ],
        initial=presets.default_preset,
    )
    generator = forms.CharField(
        required=False, max_length=200, help_text="A causal model's name on huggingface.co."
    )
    server = forms.BooleanField(label="The generator is on this site's server", required=False)
    discriminator = forms.CharField(
        required=False, max_length=200, help_text="An encoder's name on huggingface.co."
    )
    drafts = forms.IntegerField(
        label="Drafts for each item", min_value=8, max_value=4096, required=False
    )
    rounds = forms.IntegerField(
        label="Most rounds in a stage", min_value=1, max_value=1000, required=False
    )
    also = forms.MultipleChoiceField(
        label="Also filter with",
        choices=[(name, name) for name in presets.DISCRIMINATORS],
        widget=forms.CheckboxSelectMultiple,
        required=False,
    )
    no_fine_tune = forms.BooleanField(label="Do not fine-tune the generator", required=False)
    no_judges = forms.BooleanField(label="Skip the check by fresh judges", required=False)

    def __init__(self, *args: Any, may_use_folders: bool, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._may_use_folders = may_use_folders
        if not settings.GENERATION_SERVER_URL:
            self.fields["server"].widget = forms.HiddenInput()

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        if data.get("server") and not settings.GENERATION_SERVER_URL:
            self.add_error(None, "No generation server is set.")
        elif data.get("server") and not data.get("generator"):
            self.add_error("generator", "Name the model that the server should use.")
        for field in ("discriminator",) if data.get("server") else ("generator", "discriminator"):
            if names_a_folder(data.get(field, "")) and not self._may_use_folders:
                self.add_error(field, "Give a hub name. Only an admin may name a folder.")
        return data

    def to_settings(self) -> Settings:
        data = self.cleaned_data
        return presets.customise(
            data["preset"],
            generator=data["generator"],
            server=data.get("server", False),
            fine_tune=not data["no_fine_tune"],
            drafts=data["drafts"],
            encoder=data["discriminator"],
            also=tuple(data["also"]),
            rounds=data["rounds"],
            judges=not data["no_judges"],
        )


class AboutForm(forms.ModelForm):  # type: ignore[type-arg]
    homepage = forms.URLField(required=False, max_length=200, assume_scheme="https")

    class Meta:
        model = Project
        fields = ABOUT
        widgets = dict.fromkeys(("description", "sources"), forms.Textarea({"rows": 3}))

    def save(self, commit: bool = True) -> Any:
        """Only these fields, so that it never undoes a change that was made meanwhile."""
        self.instance.save(update_fields=ABOUT)
        return self.instance


class MemberForm(forms.Form):
    username = forms.CharField(max_length=150)
    role = forms.ChoiceField(choices=Member.Role.choices)
