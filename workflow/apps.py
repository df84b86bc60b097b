from importlib import import_module

from django.apps import AppConfig


class WorkflowConfig(AppConfig):
    name = "workflow"

    def ready(self) -> None:
        for module in ("builds", "releases", "counts"):
            import_module(f"workflow.{module}")  # registers its jobs and chores
