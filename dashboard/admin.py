"""The operator's back door. Votes, payments and the like can be read here, and never changed."""

from typing import Any

from django.apps import apps
from django.contrib import admin
from django.db.models import BinaryField
from django.http import HttpRequest

from corpus.models import ABOUT, Member, Project
from dashboard.models import Token

admin.site.site_header = admin.site.site_title = "HellaSwag Workbench"
_LISTED = ("project", "number", "version", "kind", "state", "status", "standing", "created_at")


class Record(admin.ModelAdmin):  # type: ignore[type-arg]
    """A change by hand would bypass the locks and the record that keep these sound."""

    show_full_result_count = False

    def get_list_display(self, request: HttpRequest) -> list[Any]:
        names = {field.name for field in self.opts.fields}
        return ["__str__", *(name for name in _LISTED if name in names)]

    def get_exclude(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return [field.name for field in self.opts.fields if isinstance(field, BinaryField)]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


@admin.register(Project)
class ProjectAdmin(Record):
    fields = ("name", *ABOUT)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return bool(request.user.is_superuser)

    def save_model(self, request: HttpRequest, obj: Project, form: Any, change: bool) -> None:
        obj.save(update_fields=self.fields)


@admin.register(Token)
class TokenAdmin(Record):
    fields = ("user", "name", "created_at", "used_on")

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return bool(request.user.is_superuser)


admin.site.register(Member, list_display=("user", "project", "role"), list_filter=("project",))
for _app in ("jobs", "corpus", "filtering", "annotation", "workflow"):
    for _model in apps.get_app_config(_app).get_models():
        if not admin.site.is_registered(_model):
            admin.site.register(_model, Record)
