"""The bundled project that a newcomer rates first."""

from dataclasses import replace
from pathlib import Path

from django.db import transaction

import hellaswag
from corpus.importing import stage
from corpus.projects import create_project
from hellaswag.formats.reading import Reader
from hellaswag.presets import QUICK
from jobs.models import Job
from workflow.builds import start_build
from workflow.loop import Policy, start_validation

PASSAGES = Path(hellaswag.__file__).parent / "sample" / "passages.jsonl"
DESCRIPTION = "300 model-written everyday passages in 20 categories, bundled as a sample."

# `quick`, cut down so that the first task comes within minutes on a laptop.
SETTINGS = replace(QUICK, generation=replace(QUICK.generation, drafts=16))
ALONE = Policy(
    min_votes=1,
    max_votes=1,
    allow_repeats=True,
    quiz_size=0,
    check_every=0,
    pause_careless=False,
    batch_size=10,
    retrain_every=30,
)


@transaction.atomic
def start_sample() -> Job | None:
    project = create_project("Sample", description=DESCRIPTION)
    stage(Reader(PASSAGES)).store(project)
    start_validation(project, ALONE)
    return start_build(project, SETTINGS, seed=0)
