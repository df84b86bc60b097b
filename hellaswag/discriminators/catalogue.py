"""Discriminators by name."""

from hellaswag.discriminators import linear
from hellaswag.discriminators.base import Discriminator
from hellaswag.settings import Encoder


def create(name: str, encoder: Encoder | None = None) -> Discriminator:
    """An untrained discriminator. torch is imported only for those that need it."""
    match name:
        case "overlap":
            return linear.over_overlap()
        case "length":
            return linear.over_lengths()
        case "ngrams":
            return linear.over_ngrams()
        case "word-pairs":
            return linear.over_word_pairs()
        case "embeddings":
            return linear.over_embeddings()
        case "fluency" | "coherence":
            return linear.over_states(name)
        case "detector":
            return linear.over_states("fluency")
        case "stylistic":
            from hellaswag.neural.stylistic import Stylistic

            return Stylistic()
        case "transformer" | "endings-only" if encoder:
            from hellaswag.neural.transformer import Transformer

            return Transformer(encoder, endings_only=name == "endings-only")
    raise ValueError(f"There is no discriminator '{name}', or it needs an encoder.")
