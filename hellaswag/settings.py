"""The settings of generation and filtering. They are stored as JSON with every run."""

import dataclasses
import typing
from dataclasses import dataclass
from typing import Any, Self

FINE_TUNED = frozenset({"transformer", "endings-only"})  # the discriminators that use `encoder`


def short_name(model: str) -> str:
    return model.rstrip("/").rpartition("/")[2]


@dataclass(frozen=True)
class Training:
    epochs: int
    batch_size: int
    learning_rate: tuple[float, float]  # each training draws its rate log-uniformly from here
    warm_up: float = 0.1
    least_updates: int = 0  # adds epochs when there are few items
    dropout: bool = True


@dataclass(frozen=True)
class Generation:
    model: str
    drafts: int  # for each item, before screening
    top_p: float
    training: Training
    folds: int  # 0: no fine-tuning
    narrow: bool = False  # a fine-tuned generator writes only common tokens and the corpus's
    server: bool = False  # `model` names a model on the operator's OpenAI-compatible server
    revision: str | None = None


@dataclass(frozen=True)
class Encoder:
    model: str
    training: Training
    max_tokens: int = 160
    # Encode a context once for many endings, freeze the embeddings, use low precision on a CPU too.
    fast: bool = True
    layers: int | None = None  # keep only the lowest
    revision: str | None = None


@dataclass(frozen=True)
class Stage:
    discriminators: tuple[str, ...]  # cheapest first: each passes on only what fooled it
    rounds: int  # the most; a stage that converges ends sooner
    folds: int  # a round holds one fold out
    set_aside: float = 0.0  # the share of items that may have been set aside by the stage's end


@dataclass(frozen=True)
class Filtering:
    stages: tuple[Stage, ...]
    encoder: Encoder
    embedder: Encoder | None = None  # for the 'embeddings' discriminator and the paraphrase screen
    reader: Encoder | None = None  # a masked language model, for 'fluency' and 'detector'
    matcher: Encoder | None = None  # read as a cross-encoder, for the 'coherence' discriminator
    # The procedure as published: a fresh split each round, every candidate scored, no early stop.
    published: bool = False
    assigned: int = 3  # wrong endings an item holds during filtering
    weighted: bool = False  # draw swaps by exp(logit) instead of uniformly
    max_training_items: int | None = None  # bounds a round's memory

    @property
    def panel(self) -> set[str]:
        return {name for stage in self.stages for name in stage.discriminators}

    @property
    def frozen(self) -> dict[str, Encoder]:
        """The encoders that run once over every candidate, by the discriminator that they feed."""
        named = {"embeddings": self.embedder, "fluency": self.reader, "coherence": self.matcher}
        return {name: encoder for name, encoder in named.items() if encoder}


@dataclass(frozen=True)
class Judge:
    discriminator: str
    encoder: Encoder | None = None


@dataclass(frozen=True)
class Settings:
    preset: str
    generation: Generation
    filtering: Filtering
    judges: tuple[Judge, ...]

    def to_json(self) -> dict[str, Any]:
        return typing.cast("dict[str, Any]", _plain(dataclasses.asdict(self)))

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        return typing.cast("Self", _build(cls, data))


def _plain(value: Any) -> Any:
    """Lists for tuples, so that settings compare equal to their stored copy."""
    if isinstance(value, dict):
        return {key: _plain(member) for key, member in value.items()}
    return [_plain(member) for member in value] if isinstance(value, tuple) else value


def _build(kind: Any, value: Any) -> Any:
    arguments = typing.get_args(kind)
    if isinstance(value, dict):
        kind = arguments[0] if arguments else kind  # `Encoder | None`
        hints = typing.get_type_hints(kind)
        return kind(**{name: _build(hints[name], member) for name, member in value.items()})
    if isinstance(value, list):
        return tuple(_build(arguments[0], member) for member in value)
    return value
