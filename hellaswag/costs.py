"""The arithmetic that a build needs, from which its time is estimated."""

from dataclasses import dataclass

from hellaswag.settings import FINE_TUNED, Encoder, Generation, Settings, Training

# Millions of weights that each token passes through.
_SIZES = {
    "distilbert/distilgpt2": 82,
    "openai-community/gpt2": 124,
    "HuggingFaceTB/SmolLM2-135M": 135,
    "HuggingFaceTB/SmolLM2-360M": 362,
    "sentence-transformers/all-MiniLM-L6-v2": 11,
    "intfloat/e5-small-v2": 21,
    "distilbert/distilroberta-base": 42,
    "FacebookAI/roberta-base": 85,
    "google-bert/bert-base-uncased": 85,
    "answerdotai/ModernBERT-base": 110,
    "google-bert/bert-large-uncased": 302,
}
UNKNOWN_SIZE = 125
_PLAIN_ENCODERS = {"answerdotai/ModernBERT-base"}  # listed above, but unable to share a context
_LINEAR_ROUND = 1e8  # for an item, as the arithmetic that would take as long


@dataclass(frozen=True)
class Corpus:
    items: int
    context_tokens: float  # means
    ending_tokens: float


def _a_token(model: str) -> float:
    return 2e6 * _SIZES.get(model, UNKNOWN_SIZE)


def unknown_models(settings: Settings) -> list[str]:
    names = (settings.generation.model, settings.filtering.encoder.model)
    return [name for name in names if name not in _SIZES]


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
    narrowed = settings.narrow and settings.folds
    return tokens * _a_token(settings.model) * (0.6 if narrowed else 1)


def _round_flops(
    name: str, encoder: Encoder | None, corpus: Corpus, folds: int, scored: int
) -> float:
    if encoder is None or name not in FINE_TUNED:
        return corpus.items * _LINEAR_ROUND * (10 if name == "stylistic" else 1)
    shares = encoder.fast and encoder.model not in _PLAIN_ENCODERS
    context = corpus.context_tokens if name == "transformer" else 0.0

    def tokens(endings: int) -> float:
        return endings * corpus.ending_tokens + context * (1 if shares else endings)

    held_out = corpus.items / folds
    training = _trained_items(encoder.training, corpus.items - held_out) * tokens(4)
    return (training + held_out * tokens(scored)) * _a_token(encoder.model)


def build_flops(settings: Settings, corpus: Corpus) -> float:
    """If no stage stops early."""
    filtering, drafts = settings.filtering, settings.generation.drafts
    total = generation_flops(settings.generation, corpus)
    for encoder in filtering.frozen.values():  # in low precision, at about twice the speed
        total += corpus.items * drafts * corpus.ending_tokens * _a_token(encoder.model) / 2
    if filtering.matcher:  # it reads the context again for every candidate
        total += (
            corpus.items * drafts * corpus.context_tokens * _a_token(filtering.matcher.model) / 2
        )
    scored = drafts if filtering.published else 12
    for stage in filtering.stages:
        for name in stage.discriminators:
            total += stage.rounds * _round_flops(
                name, filtering.encoder, corpus, stage.folds, scored
            )
    for judge in settings.judges:
        total += 2 * _round_flops(judge.discriminator, judge.encoder, corpus, 3, 4)
    return total
