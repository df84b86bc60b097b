"""Request bodies. One that a page also takes is made from that page's form, and checked by it."""

import functools
from collections.abc import Mapping
from typing import Any, TypeVar, cast

from django import forms
from django.core.files import File
from rest_framework import serializers
from rest_framework.request import Request

from dashboard.crowd_forms import MoneyField
from hellaswag import money

F = TypeVar("F", bound=forms.BaseForm)


class Body(serializers.Serializer[Any]):
    def to_internal_value(self, data: Any) -> Any:
        """A misspelt option must not pass for the default."""
        if isinstance(data, Mapping) and (unknown := set(data) - set(self.fields)):
            names = (ascii(name)[1:-1] for name in sorted(unknown))
            raise serializers.ValidationError({n: ["There is no such field."] for n in names})
        return super().to_internal_value(data)

    @classmethod
    def read(cls, request: Request, *, partial: bool = False) -> dict[str, Any]:
        body = cls(data=request.data, partial=partial)
        body.is_valid(raise_exception=True)
        return dict(body.validated_data)


@functools.cache
def body_of(form: type[forms.BaseForm]) -> type[Body]:
    declared = form.base_fields  # type: ignore[attr-defined]
    fields = {name: field_like(field) for name, field in declared.items()}
    return type(form.__name__.removesuffix("Form"), (Body,), fields)


def bind(form: type[F], given: Mapping[str, Any], **options: Any) -> F:
    """The form, valid, of what `Body.read` gave."""
    declared = form.base_fields  # type: ignore[attr-defined]
    data = {
        name: money.to_major(value) if isinstance(declared.get(name), MoneyField) else value
        for name, value in given.items()
    }
    files = {name: value for name, value in given.items() if isinstance(value, File)}
    bound = form(data, files, **options)  # type: ignore[arg-type]
    if not bound.is_valid():
        raise serializers.ValidationError({k: list(map(str, v)) for k, v in bound.errors.items()})
    return bound


def filled(form: type[F], request: Request, **options: Any) -> F:
    return bind(form, body_of(cast("Any", form)).read(request), **options)


def field_like(field: Any) -> Any:
    """The form's first value is the default, except of a sum of money or of a random key."""
    said = ". ".join(str(part) for part in (field.label, field.help_text) if part)
    options: dict[str, Any] = {"help_text": said or None, "required": field.required}
    if isinstance(field, MoneyField):
        options["help_text"] = f"{field.label or 'Amount'}, in cents or pence."
        return serializers.IntegerField(min_value=1, max_value=100 * field.most, **options)
    if isinstance(field, forms.UUIDField):
        return serializers.UUIDField(**options)
    if field.initial is not None:
        initial = field.initial() if callable(field.initial) else field.initial
        options |= {"required": False, "default": initial}
    return _plain(field, options)


def _plain(field: Any, options: dict[str, Any]) -> Any:
    match field:
        case forms.BooleanField():
            return serializers.BooleanField(**options)
        case forms.FileField():
            return serializers.FileField(help_text=options["help_text"])
        case forms.ModelChoiceField():
            return serializers.IntegerField(min_value=1, max_value=2**62, **options)
        case forms.MultipleChoiceField():
            return serializers.ListField(child=_choice(field), **options)
        case forms.ChoiceField():
            return _choice(field, **options)
        case forms.IntegerField():
            is_float = isinstance(field, forms.FloatField)
            kind = serializers.FloatField if is_float else serializers.IntegerField
            limits: dict[str, Any] = {"min_value": field.min_value, "max_value": field.max_value}
            return kind(allow_null=not field.required, **limits, **options)
    return serializers.CharField(
        max_length=field.max_length, allow_blank=not field.required, **options
    )


def _choice(field: Any, **options: Any) -> Any:
    """A form that fills its choices in for each project takes any text here."""
    if choices := [value for value, _ in field.choices if value != ""]:
        return serializers.ChoiceField(choices, **options)
    return serializers.CharField(allow_blank=not field.required, **options)
