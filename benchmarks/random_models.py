"""Untrained models with the sizes of distilgpt2 and MiniLM, for a machine with no downloads."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from hellaswag.discriminators.features import tokens
from hellaswag.screening import Prompt

_SPECIAL = {"eos_token": "[END]", "pad_token": "[PAD]", "unk_token": "[UNK]"}
_SPECIAL |= {"cls_token": "[CLS]", "sep_token": "[SEP]"}


def _tokenizer(prompts: Sequence[Prompt], size: int) -> transformers.PreTrainedTokenizerFast:
    """One token in sixteen ends a sentence, so that random text has endings of a real length."""
    words = sorted({word for p in prompts for word in tokens(f"{p.text} {p.true_ending}")})
    known = [*_SPECIAL.values(), *words]
    fillers = [f"w{number}{'' if number % 16 else '.'}" for number in range(size - len(known))]
    vocabulary = {word: number for number, word in enumerate(known + fillers)}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.decoder = decoders.WordPiece()
    return transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, **_SPECIAL)


@contextmanager
def save_random_models(prompts: Sequence[Prompt]) -> Iterator[tuple[str, str]]:
    """Yields the generator's folder and the encoder's."""
    torch.manual_seed(0)
    generator = transformers.GPT2Config(n_layer=6, bos_token_id=0, eos_token_id=0)
    encoder = transformers.BertConfig(hidden_size=384, num_hidden_layers=6, intermediate_size=1536)
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        built = {
            first: transformers.GPT2LMHeadModel(generator),
            second: transformers.BertModel(encoder),
        }
        for folder, model in built.items():
            model.save_pretrained(folder)
            _tokenizer(prompts, model.config.vocab_size).save_pretrained(folder)
        yield first, second
