import copy
import dataclasses
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from scipy.stats import spearmanr

import hellaswag
from hellaswag import stats
from hellaswag.discriminators.base import Question
from hellaswag.discriminators.catalogue import create
from hellaswag.filtering.panel import dump_panel, load_panel
from hellaswag.formats.reading import Reader
from hellaswag.neural import devices, shared_contexts
from hellaswag.neural.embedding import embed_pools
from hellaswag.neural.encoding import Encoding
from hellaswag.neural.training import train
from hellaswag.neural.transformer import Transformer
from hellaswag.progress import silent
from hellaswag.screening import Prompt
from hellaswag.settings import Encoder, Filtering, Training
from tests.support import texts
from tests.support.tiny_models import tiny_tokenizer

SAMPLE = Path(hellaswag.__file__).parent / "sample" / "passages.jsonl"
DEVICE = devices.best_device()
TRAINING = Training(4, 16, (3e-3, 3e-3))


@pytest.fixture(scope="module")
def questions(tiny_models):
    """Every wrong ending has the tell."""
    cases = texts.cases(160)
    embedded = embed_pools(
        dict.fromkeys(("embeddings", "fluency", "coherence"), Encoder(tiny_models[1], TRAINING)),
        [(c.prompt, c.candidates) for c in cases],
    )
    return [
        dataclasses.replace(case, vectors=vectors).question(
            [n for n, text in enumerate(case.candidates) if texts.TELL in text][:3]
        )
        for case, (vectors, _) in zip(cases, embedded, strict=True)
    ]


@pytest.mark.parametrize(
    ("name", "fast"),
    [
        *(
            (n, True)
            for n in ("ngrams", "embeddings", "fluency", "stylistic", "endings-only", "transformer")
        ),
        ("transformer", False),
    ],
)
def test_every_discriminator_learns_a_shortcut_and_survives_storage(
    name, fast, questions, tiny_models
):
    encoder = Encoder(tiny_models[1], TRAINING, fast=fast)
    discriminator = create(name, encoder)
    discriminator.fit(questions[:120], 0)
    scores = discriminator.score(questions[120:])
    assert np.mean([stats.four_way(row) for row in scores]) > 0.6
    restored = load_panel(dump_panel({name: discriminator}), Filtering((), encoder))[name]
    assert np.array_equal(restored.score(questions[120:]), scores)
    assert restored.score([]) == []


def test_the_endings_only_twin_ignores_the_context(questions, tiny_models):
    moved = [dataclasses.replace(question, context="Red door.") for question in questions[:4]]
    for name, ignores in (("endings-only", True), ("transformer", False)):
        discriminator = create(name, Encoder(tiny_models[1], TRAINING))
        discriminator.fit(questions[:16], 0)
        assert (
            np.array_equal(discriminator.score(moved), discriminator.score(questions[:4]))
            == ignores
        )


@pytest.mark.parametrize("family", shared_contexts.FAMILIES)
@pytest.mark.parametrize("shared", [True, False])
def test_unpadded_encoding_gives_the_vectors_of_plain_attention(family, shared, questions):
    tokenizer = tiny_tokenizer()
    config = transformers.AutoConfig.for_model(
        family,
        vocab_size=len(tokenizer),
        hidden_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        initializer_range=0.2,
    )
    encoder = transformers.AutoModel.from_config(config).to(DEVICE).eval()
    plain = copy.deepcopy(encoder)
    encoding = Encoding(encoder, tokenizer, 128, shared=shared)
    long = Question("", " ".join(texts.WORDS * 2), [" ".join(texts.WORDS), "Dog."] * 4)
    some = [*questions[:5], long]
    expected = []
    for row in (row for question in some for row in encoding.rows(question)):
        for ending in row.endings:
            size, ids = len(row.context), torch.tensor([row.context + ending], device=DEVICE)
            mask = torch.zeros(1, 1, ids.shape[1], ids.shape[1], device=DEVICE)
            mask[..., :size, size:] = -1e9 * shared
            types = torch.tensor([[0] * size + [1] * len(ending)], device=DEVICE)
            extra = {} if family == "distilbert" else {"token_type_ids": types}
            states = plain(input_ids=ids, attention_mask=mask, **extra).last_hidden_state
            expected.append(states[0, size:].mean(0).cpu())
    together = encoding.apply(encoder, some, lambda vectors: vectors, silent)
    torch.testing.assert_close(together, torch.stack(expected), atol=1e-3, rtol=0)


def test_low_precision_ranks_as_float32_does(real_models):
    prompts = [Prompt(r.context, r.endings[0]) for r in Reader(SAMPLE, limit=24)]
    endings = [prompt.true_ending for prompt in prompts]
    asked = [Question("", p.text, endings[n:] + endings[:n]) for n, p in enumerate(prompts)]
    encoder = Encoder(real_models[1], Training(1, 8, (1e-4, 1e-4)))
    fast, exact = Transformer(encoder), Transformer(encoder, exact=True)
    fast.fit([Question("", q.context, q.endings[:4]) for q in asked], 0)
    exact.set_weights(fast.get_weights())
    pairs = zip(fast.score(asked[:8]), exact.score(asked[:8]), strict=True)
    assert np.mean([spearmanr(*pair).statistic for pair in pairs]) > 0.98


@pytest.mark.parametrize("name", ["fluency", "coherence"])
def test_frozen_states_depend_on_the_context_and_the_ending_but_not_on_other_endings(
    name, tiny_models
):
    def states(context, pool):
        pools = [(Prompt(context, "Dog opens door."), pool)]
        return embed_pools({name: Encoder(tiny_models[1], TRAINING)}, pools)[0][0][name]

    both, alone = states("Red boat.", ["Wet rope."]), states("Red boat.", [])
    same, *others = (
        np.abs(both[0] - v).max() for v in (alone[0], both[1], states("Old wall.", [])[0])
    )
    assert same < min(others) / 2


def test_a_real_embedder_finds_a_paraphrase(real_models):
    prompt = texts.Prompt("A man holds a violin.", "He starts playing the violin.")
    pool = ["He climbs a ladder.", "The man begins to play his violin."]
    ((vectors, paraphrases),) = embed_pools(
        {"embeddings": Encoder(real_models[1], TRAINING)}, [(prompt, pool)]
    )
    assert (len(vectors["embeddings"]), paraphrases) == (3, [1])


def test_scoring_recovers_from_running_out_of_memory():
    def work(batch):
        if len(batch) > 2:
            raise torch.OutOfMemoryError
        return [2 * value for value in batch]

    assert devices.halving(work, range(9)) == list(range(0, 18, 2))


def test_training_in_pieces_after_running_out_of_memory_gives_the_same_weights():
    def trained(room):
        torch.manual_seed(0)
        model = torch.nn.Linear(1, 1).to(DEVICE)

        def loss(batch):
            if len(batch) > room:
                raise torch.OutOfMemoryError
            return (model(torch.tensor(batch, device=DEVICE)[:, None]) - 1).square().mean()

        examples = [n / 40 for n in range(40)]
        train(
            model,
            examples,
            loss,
            lambda _: 1,
            TRAINING,
            torch.float32,
            np.random.default_rng(0),
            silent,
        )
        return model.weight

    torch.testing.assert_close(trained(room=3), trained(room=16))
