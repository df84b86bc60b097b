"""Whether a model is related to one that took part in the filtering, which is unfair to it."""

from hellaswag.evaluation.baselines import DEFAULT_MODEL, Baseline
from hellaswag.settings import FINE_TUNED, Settings, short_name

# The first that a name holds is its family, so the more specific come first.
_FAMILIES = (
    "minilm",
    "modernbert",
    "deberta",
    "roberta",
    "bert",
    "gpt2",
    "smollm",
    "llama",
    "qwen",
)
_LIKE = {"fasttext": {"ngrams", "stylistic"}, "bilstm": {"stylistic"}}


def _family(model: str) -> str:
    name = short_name(model).lower()
    return next((family for family in _FAMILIES if family in name), name)


def is_related(model: str | Baseline, settings: Settings) -> bool:
    """Judged by names. A generator counts, since it finds its own endings likely."""
    filtering, panel = settings.filtering, settings.filtering.panel
    if isinstance(model, Baseline):
        if model.kind != "encoder":
            return not panel.isdisjoint(_LIKE.get(model.kind, ()))
        model = model.model or DEFAULT_MODEL
    used = [settings.generation.model]
    used += [filtering.encoder.model] * bool(panel & FINE_TUNED)
    used += [encoder.model for name, encoder in filtering.frozen.items() if name in panel]
    return _family(model) in map(_family, used)
