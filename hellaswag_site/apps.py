from importlib import import_module

from django.apps import AppConfig


class SiteConfig(AppConfig):
    name = "hellaswag_site"

    def ready(self) -> None:
        # Here and not in __init__, so that commands which need no database never load Celery.
        import_module("hellaswag_site.celery")
