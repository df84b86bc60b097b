"""Ready-made settings, and the few things that a user commonly changes in them."""

from dataclasses import replace
from pathlib import Path

from hellaswag.errors import WorkbenchError
from hellaswag.settings import Encoder, Filtering, Generation, Judge, Settings, Stage, Training

_MINILM = "sentence-transformers/all-MiniLM-L6-v2"
# Cheapest first.
_CHEAP = (
    *("length", "overlap", "ngrams", "word-pairs"),
    *("embeddings", "fluency", "detector", "coherence"),
)
DISCRIMINATORS = (*_CHEAP, "stylistic", "endings-only", "transformer")

_SMALL_TRAINING = Training(1, 8, (1e-4, 2e-4), least_updates=30, dropout=False)
_SMALL = Encoder(_MINILM, _SMALL_TRAINING)
_READER = Encoder("distilbert/distilroberta-base", _SMALL_TRAINING, layers=5)
_MATCHER = Encoder(_MINILM, _SMALL_TRAINING, layers=4)
_SMALL_JUDGE = Training(2, 16, (1e-4, 1e-4), least_updates=20, dropout=False)

QUICK = Settings(
    "quick",
    Generation(
        "distilbert/distilgpt2",
        drafts=32,
        top_p=0.95,
        training=Training(1, 8, (3e-4, 3e-4), least_updates=12, dropout=False),
        folds=2,
        narrow=True,
    ),
    Filtering(
        (
            Stage(_CHEAP, rounds=60, folds=5, set_aside=0.18),
            Stage((*_CHEAP, "transformer"), rounds=3, folds=3, set_aside=0.195),
        ),
        encoder=_SMALL,
        embedder=_SMALL,
        reader=_READER,
        matcher=_MATCHER,
        max_training_items=30_000,
    ),
    (
        Judge("tfidf"),
        Judge("endings-only", Encoder("intfloat/e5-small-v2", _SMALL_JUDGE)),
        # A full cross-encoder, which can see what the filter's shared context hides from it.
        Judge("transformer", Encoder(_MINILM, _SMALL_JUDGE, fast=False)),
    ),
)

_BASE_TRAINING = Training(2, 32, (2e-5, 6e-5), least_updates=100)
_BASE_JUDGE = Encoder(
    "google-bert/bert-base-uncased", Training(3, 32, (2e-5, 2e-5), least_updates=100), fast=False
)
_MODERN = Encoder("answerdotai/ModernBERT-base", _BASE_TRAINING, max_tokens=256)

STANDARD = Settings(
    "standard",
    Generation(
        "HuggingFaceTB/SmolLM2-360M",
        drafts=256,
        top_p=0.98,
        training=Training(2, 32, (1e-4, 1e-4)),
        folds=5,
    ),
    Filtering(
        (
            Stage(_CHEAP, rounds=60, folds=5, set_aside=0.05),
            Stage((*_CHEAP, "stylistic"), rounds=20, folds=5, set_aside=0.08),
            Stage((*_CHEAP, "endings-only", "transformer"), rounds=30, folds=5, set_aside=0.15),
        ),
        encoder=_MODERN,
        embedder=_SMALL,
        reader=_READER,
        matcher=_MATCHER,
        max_training_items=30_000,
    ),
    (Judge("tfidf"), Judge("endings-only", _BASE_JUDGE), Judge("transformer", _BASE_JUDGE)),
)

PAPER = Settings(
    "paper",
    Generation(
        "openai-community/gpt2",
        drafts=256,
        top_p=0.98,
        training=Training(2, 32, (6.25e-5, 6.25e-5)),
        folds=5,
    ),
    Filtering(
        (Stage(("transformer",), rounds=100, folds=5),),
        encoder=Encoder(
            "google-bert/bert-large-uncased",
            Training(3, 64, (1e-5, 4e-5), warm_up=0.2),
            max_tokens=144,
            fast=False,
        ),
        published=True,
        assigned=5,
        weighted=True,
    ),
    STANDARD.judges,
)

PRESETS = {settings.preset: settings for settings in (QUICK, STANDARD, PAPER)}


def has_gpu() -> bool:
    """Judged by the driver's presence, since the web process may not import torch to ask."""
    return any(Path("/dev").glob("nvidia[0-9]*"))


def default_preset() -> str:
    return "standard" if has_gpu() else "quick"


def _stages(
    stages: tuple[Stage, ...], only: tuple[str, ...], also: tuple[str, ...]
) -> tuple[Stage, ...]:
    if unknown := {*only, *also} - set(DISCRIMINATORS):
        raise WorkbenchError(
            f"There is no discriminator '{min(unknown)}'. Choose from {', '.join(DISCRIMINATORS)}."
        )

    def extended(stage: Stage) -> Stage:
        added = (name for name in also if name in _CHEAP or stage is stages[-1])
        names = {*(only or stage.discriminators), *added}
        return replace(stage, discriminators=tuple(n for n in DISCRIMINATORS if n in names))

    return tuple(map(extended, stages[-1:] if only else stages))


def customise(
    preset: str | None = None,
    *,
    generator: str | None = None,
    server: bool = False,
    fine_tune: bool = True,
    drafts: int | None = None,
    encoder: str | None = None,
    discriminators: tuple[str, ...] | None = None,
    also: tuple[str, ...] = (),
    rounds: int | None = None,
    paraphrase_screen: bool = True,
    judges: bool = True,
) -> Settings:
    """A preset with some choices replaced. `rounds` caps each stage; `discriminators` makes one.

    `also` adds discriminators: a linear one to every stage, and any other to the last.
    """
    settings = PRESETS.get(preset or default_preset())
    if settings is None:
        raise WorkbenchError(f"There is no preset '{preset}'. Presets: {', '.join(PRESETS)}.")
    if server and not generator:
        raise WorkbenchError("Name the generator model that the server should use.")
    generation, filtering = settings.generation, settings.filtering
    stages = _stages(filtering.stages, discriminators or (), also)
    panel = {name for stage in stages for name in stage.discriminators}
    embeds = "embeddings" in panel
    if embeds and not paraphrase_screen:
        raise WorkbenchError("Skipping the paraphrase screen needs a panel without 'embeddings'.")
    embeds |= paraphrase_screen and not filtering.published
    return replace(
        settings,
        generation=replace(
            generation,
            model=generator or generation.model,
            server=server,
            folds=generation.folds if fine_tune and not server else 0,
            drafts=drafts or generation.drafts,
        ),
        filtering=replace(
            filtering,
            stages=tuple(replace(stage, rounds=rounds or stage.rounds) for stage in stages),
            encoder=replace(filtering.encoder, model=encoder or filtering.encoder.model),
            embedder=(filtering.embedder or _SMALL) if embeds else None,
            reader=(filtering.reader or _READER) if panel & {"fluency", "detector"} else None,
            matcher=(filtering.matcher or _MATCHER) if "coherence" in panel else None,
        ),
        judges=settings.judges if judges else (),
    )
