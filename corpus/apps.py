from importlib import import_module

from django.apps import AppConfig


class CorpusConfig(AppConfig):
    name = "corpus"

    def ready(self) -> None:
        for module in ("uploads", "searching"):
            import_module(f"corpus.{module}")  # registers its job or its chore
