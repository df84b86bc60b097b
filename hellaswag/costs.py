"""The arithmetic that a build needs, from which its time is estimated."""

from dataclasses import dataclass

from hellaswag.settings import Encoder, Generation, Settings, Training

# Millions of weights that each token passes through.
_SIZES = {
    "distilbert/distilgpt2": 82,
    "openai-community/gpt2": 124,
    "HuggingFaceTB/SmolLM2-135M": 135,
    "HuggingFaceTB/SmolLM2-360M": 362,
    "sentence-transformers/all-MiniLM-L6-v2": 11,
    "intfloat/e5-small-v2": 21,
    "FacebookAI/roberta-base": 85,
    "google-bert/bert-base-uncased": 85,
    "answerdotai/ModernBERT-base": 110,
    "google-bert/bert-large-uncased": 302,
}
_UNKNOWN_SIZE = 125


@dataclass(frozen=True)
class Corpus:
    items: int
    context_tokens: float  # means
    ending_tokens: float


def _a_token(model: str) -> float:
    return 2e6 * _SIZES.get(model, _UNKNOWN_SIZE)


def _trained_items(training: Training, items: float) -> float:
    """Counted three times over, for the backward pass."""
    return 3 * max(training.epochs * items, training.least_updates * training.batch_size)


def generation_flops(settings: Generation, corpus: Corpus) -> float:
    if settings.server:
        return 0.0
    tokens = corpus.items * (corpus.context_tokens + settings.drafts * corpus.ending_tokens)
    if settings.folds:
        tuned = _trained_items(settings.training, corpus.items * (1 - 1 / settings.folds))
        tokens += settings.folds * tuned * (corpus.context_tokens + corpus.ending_tokens)
    return tokens * _a_token(settings.model)


def _round_flops(
    name: str, encoder: Encoder | None, corpus: Corpus, folds: int, scored: int
) -> float:
    if encoder is None or name not in ("transformer", "endings-only"):
        return 0.0
    context = corpus.context_tokens if name == "transformer" else 0.0

    def tokens(endings: int) -> float:
        return endings * corpus.ending_tokens + context * (1 if encoder.fast else endings)

    held_out = corpus.items / folds
    training = _trained_items(encoder.training, corpus.items - held_out) * tokens(4)
    return (training + held_out * tokens(scored)) * _a_token(encoder.model)


def build_flops(settings: Settings, corpus: Corpus) -> float:
    """If no stage stops early."""
    filtering, drafts = settings.filtering, settings.generation.drafts
    total = generation_flops(settings.generation, corpus)
    if filtering.embedder:
        total += corpus.items * drafts * corpus.ending_tokens * _a_token(filtering.embedder.model)
    scored = drafts if filtering.published else 12
    for stage in filtering.stages:
        for name in stage.discriminators:
            total += stage.rounds * _round_flops(
                name, filtering.encoder, corpus, stage.folds, scored
            )
    for judge in settings.judges:
        total += 2 * _round_flops(judge.discriminator, judge.encoder, corpus, 3, 4)
    return total
