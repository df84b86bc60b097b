from importlib import import_module

from django.apps import AppConfig


class FilteringConfig(AppConfig):
    name = "filtering"

    def ready(self) -> None:
        for module in ("generation", "embedding", "rounds", "judging", "retraining", "examining"):
            import_module(f"filtering.{module}")  # registers its kinds of job
