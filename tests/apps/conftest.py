"""App tests fake the generator, and filter with the real linear discriminators."""

import os
import random

import pytest
from django.contrib.auth.models import User

from hellaswag.formats.reading import Reader
from hellaswag.neural import generator, loading
from tests.apps.helpers import briefly, build
from tests.apps.world import furnish
from tests.support import services, texts
from workflow.builds import import_file


@pytest.fixture(autouse=True)
def _database(db):
    if os.environ.get("TEST_ON_POSTGRES") and not services.postgres_folder():
        services.lacking("PostgreSQL is not installed")


class FakeGenerator:
    """Its weights are the contexts that it trained on, and it refuses to complete one of them."""

    def __init__(self, weights):
        self.trained_on = set((weights or b"").decode().splitlines())

    @classmethod
    def load(cls, name, revision=None, weights=None):
        return cls(weights)

    def narrow(self, texts):
        pass

    def fine_tune(self, prompts, settings, seed, progress):
        return "\n".join(prompt.context for prompt in prompts).encode()

    def draft(self, prompts, count, top_p, seed, progress=None):
        assert self.trained_on.isdisjoint(prompt.context for prompt in prompts)
        rng = random.Random(seed)
        return [texts.drafts(rng, count) for _ in prompts]


@pytest.fixture(autouse=True)
def _fake_models(monkeypatch, settings, tmp_path):
    monkeypatch.setattr(generator, "Generator", FakeGenerator)
    monkeypatch.setattr(loading, "resolve", lambda name, role: "0123456789abcdef")
    settings.MEDIA_ROOT = tmp_path / "files"


@pytest.fixture
def imported(tmp_path):
    def imported(count=60, name="Demo", **options):
        path = texts.write_csv(tmp_path / "items.csv", texts.rows(count, **options))
        return import_file(name, Reader(path))[0]

    return imported


@pytest.fixture
def project(imported):
    """60 filtered items."""
    project = imported()
    build(project, briefly())
    return project


@pytest.fixture
def admin():
    return User.objects.create_superuser("admin")


@pytest.fixture
def world(project):
    return furnish(project)
