"""What must hold before a run stores anything: enough items, and models that load."""

from collections.abc import Sized
from dataclasses import replace
from typing import Literal

from django.conf import settings as site

from hellaswag.errors import ModelError, WorkbenchError
from hellaswag.servers import Server
from hellaswag.settings import FINE_TUNED, Encoder, Generation, Settings

FEWEST_ITEMS = 40
FEWEST_SOURCES = 10
LOOSE_BELOW = 500
_THIN = (
    " Another {} had too few usable candidates. Build again with more drafts, or with a generator "
    "that knows the text's language."
)


def require_enough(items: int, sources: int, thin: Sized = ()) -> None:
    """`thin` holds the items that were left out for want of candidates."""
    if items < FEWEST_ITEMS or sources < FEWEST_SOURCES:
        raise WorkbenchError(
            f"Too few items to filter: {items} from {sources} source(s). Filtering trains on some "
            f"sources and tests on others, so it needs at least {FEWEST_ITEMS} items from "
            f"{FEWEST_SOURCES} sources." + (_THIN.format(len(thin)) if thin else "")
        )


def size_warning(items: int) -> str:
    if items >= LOOSE_BELOW:
        return ""
    return f"With only {items} items the accuracy figures are loose: read their intervals."


def server_for(generation: Generation) -> Server:
    if not site.GENERATION_SERVER_URL:
        raise ModelError("No generation server is set. The operator sets GENERATION_SERVER_URL.")
    return Server(
        site.GENERATION_SERVER_URL,
        generation.model,
        site.GENERATION_SERVER_KEY,
        chat=site.GENERATION_SERVER_CHAT,
        concurrency=site.GENERATION_SERVER_CONCURRENCY,
    )


def _resolve(model: str, role: Literal["generator", "encoder"]) -> str | None:
    from hellaswag.neural.loading import resolve  # a linear run needs no torch

    return resolve(model, role)


def pin_models(settings: Settings, *, generator: bool) -> Settings:
    """Download and load each model that will be used, and fix its revision."""
    generation, filtering = settings.generation, settings.filtering
    if generator and generation.server:
        server_for(generation).check()
    elif generator:
        generation = replace(generation, revision=_resolve(generation.model, "generator"))
    encoders = [
        filtering.encoder if filtering.panel & FINE_TUNED else None,
        *filtering.frozen.values(),
        *(j.encoder for j in settings.judges),
    ]
    names = dict.fromkeys(encoder.model for encoder in encoders if encoder)
    revisions = {name: _resolve(name, "encoder") for name in names}

    def pin(encoder: Encoder) -> Encoder:
        return replace(encoder, revision=revisions.get(encoder.model))

    return replace(
        settings,
        generation=generation,
        filtering=replace(
            filtering,
            encoder=pin(filtering.encoder),
            embedder=filtering.embedder and pin(filtering.embedder),
            reader=filtering.reader and pin(filtering.reader),
            matcher=filtering.matcher and pin(filtering.matcher),
        ),
        judges=tuple(replace(j, encoder=j.encoder and pin(j.encoder)) for j in settings.judges),
    )
