from contextlib import suppress
from typing import Any

from django.db import DatabaseError, migrations, transaction


def add_index(_apps: Any, editor: Any) -> None:
    """Where pg_trgm is absent or forbidden, a search is only slower."""
    if editor.connection.vendor == "postgresql":
        with suppress(DatabaseError), transaction.atomic():
            editor.execute("CREATE EXTENSION IF NOT EXISTS pg_trgm")
            editor.execute("CREATE INDEX trigrams ON corpus_listing USING gin (text gin_trgm_ops)")


def drop_index(_apps: Any, editor: Any) -> None:
    editor.execute("DROP INDEX IF EXISTS trigrams")


class Migration(migrations.Migration):
    dependencies = [("corpus", "0003_browsing")]
    operations = [migrations.RunPython(add_index, drop_index)]
