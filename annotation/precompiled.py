"""Queries that every turn runs, turned into SQL once.

Building and compiling a wide queryset costs several times what the database spends on it.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Generic, TypeVar

from django.db import connection, models
from django.db.models.query import get_related_populators

T = TypeVar("T")


class Parameter(models.Expression):
    def __init__(self, name: str, field: Any = None) -> None:
        super().__init__(field or models.BigIntegerField())
        self.name = name

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        return "%s", [self]


class Precompiled(Generic[T]):
    """`build` returns a queryset of models or of `values_list` rows, with `Parameter`s in it."""

    def __init__(self, build: Callable[[], models.QuerySet[Any, T]]) -> None:
        self._build = build

    @cached_property
    def _compiled(self) -> tuple[Any, str, Any, Any]:
        compiler = self._build().query.get_compiler(connection.alias)
        sql, parameters = compiler.as_sql()
        return compiler, sql, parameters, compiler.get_converters([s[0] for s in compiler.select])

    def __call__(self, **values: Any) -> list[T]:
        compiler, sql, parameters, converters = self._compiled
        given = [
            p.output_field.get_db_prep_value(values[p.name], connection)
            if isinstance(p, Parameter)
            else p
            for p in parameters
        ]
        with connection.cursor() as cursor:
            cursor.execute(sql, given)
            rows = list(compiler.apply_converters(cursor.fetchall(), converters))
        return [*map(self._instance, rows)] if compiler.query.default_cols else rows

    @cached_property
    def _populators(self) -> Any:
        compiler = self._compiled[0]
        arguments: Any = (compiler.klass_info, compiler.select, connection.alias)
        return get_related_populators(*arguments)

    def _instance(self, row: list[Any]) -> Any:
        model = self._compiled[0].query.model
        names = [field.attname for field in model._meta.concrete_fields]
        instance = model.from_db(connection.alias, names, row[: len(names)])
        for populator in self._populators:
            populator.populate(row, instance)
        return instance
