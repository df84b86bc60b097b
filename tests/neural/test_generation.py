"""Like every test in this folder, these need no Django, and run on CUDA where there is one."""

import itertools
from dataclasses import replace

import pytest
import torch
import transformers

from hellaswag.errors import ModelError
from hellaswag.neural import devices, loading, shared_prompts
from hellaswag.neural.generator import Generator
from hellaswag.neural.sampling import sample_continuations, sample_nucleus
from hellaswag.screening import screen
from hellaswag.settings import Training
from hellaswag.text import words
from tests.support import texts

DEVICE = devices.best_device()


@pytest.mark.parametrize("top_p", [0.3, 0.9, 1.0])
def test_sampling_without_a_sort_has_the_nucleus_distribution(top_p):
    torch.manual_seed(0)
    logits = 3 * torch.randn(1, 700, device=DEVICE)
    logits[0, -1] = logits.max() - 0.5  # in the last, partial block
    expected = transformers.TopPLogitsWarper(top_p)(None, logits).softmax(1)[0]
    drawn = sample_nucleus(logits.expand(40_000, -1), top_p, torch.Generator(DEVICE).manual_seed(0))
    observed = torch.bincount(drawn, minlength=700) / len(drawn)
    assert observed[expected == 0].sum() == 0
    assert (observed - expected).abs().max() < 0.008


@pytest.mark.parametrize("family", [*shared_prompts.FAMILIES, "bloom", "mistral"])
def test_each_continuation_is_drawn_from_the_nucleus_that_it_would_have_alone(family):
    config = transformers.AutoConfig.for_model(
        family,
        vocab_size=50,
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        initializer_range=0.3,
    )
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(config).to(DEVICE).eval()
    calls = itertools.count()
    prompts = [[5, 6, 7, 8, 9], [3], [11, 12]]
    samples = sample_continuations(
        model,
        prompts,
        6,
        top_p=0.5,
        max_tokens=10,
        finished=lambda row, tokens: next(calls) % 7 == 0 or (row == 1 and len(tokens) == 2),
        rng=torch.Generator(DEVICE).manual_seed(0),
    )
    assert len({len(tokens) for group in samples for tokens in group}) > 3
    for prompt, group in zip(prompts, samples, strict=True):
        for tokens in group:
            logits = model(torch.tensor([prompt + tokens], device=DEVICE)).logits[0]
            shares = logits[len(prompt) - 1 : -1].softmax(1)
            for token, share in zip(tokens, shares, strict=True):
                assert share[share > share[token]].sum() < 0.5 + 1e-4


def test_fine_tuned_weights_carry_the_corpuss_style_and_a_seed_repeats(tiny_models):
    prompts = [replace(c.prompt, true_ending="Dog dog dog dog.") for c in texts.cases(60)]
    weights = Generator.load(tiny_models[0]).fine_tune(prompts, Training(40, 16, (3e-2, 3e-2)), 0)

    def drafted(weights, seed=0):
        return Generator.load(tiny_models[0], weights=weights).draft(prompts[:4], 25, 0.95, seed)

    def dogs(drafts):
        words = " ".join(text for group in drafts for text in group).split()
        return words.count("dog") / len(words)

    assert [len(group) for group in drafted(weights)] == [25] * 4
    assert dogs(drafted(weights)) > 2 * dogs(drafted(None))
    assert drafted(weights) == drafted(weights) != drafted(weights, seed=1)


def test_a_narrowed_generator_writes_only_the_corpuss_tokens(tiny_models, monkeypatch):
    monkeypatch.setattr("hellaswag.neural.generator.COMMON_TOKENS", 0)
    prompts = [texts.Prompt("Red dog opens door.", "Wet rider lifts rope.")] * 8
    learner = Generator.load(tiny_models[0])
    learner.narrow([prompts[0].passage, "boat"])
    weights = learner.fine_tune(prompts, Training(1, 8, (1e-4, 1e-4)), 0)
    (drafts,) = Generator.load(tiny_models[0], weights=weights).draft(prompts[:1], 50, 1.0, 0)
    assert set(words(" ".join(drafts))) == {*words(prompts[0].passage), "boat"}


def test_a_real_model_writes_usable_endings(real_models):
    prompt = texts.Prompt(
        "A woman fills a kettle. She puts it on the stove.", "She waits. It boils."
    )
    (drafts,) = Generator.load(real_models[0]).draft([prompt], 16, 0.9, 0)
    assert len(screen(prompt, drafts)) >= 3


def test_low_precision_keeps_a_real_models_next_token_distribution(real_models):
    prompt = texts.Prompt(
        "A woman fills a kettle. She puts it on the stove, and then", "She waits."
    )
    shares = []
    for exact in (True, False):
        generator = Generator(*loading.load(real_models[0], "generator"), exact=exact)
        generator.draft([prompt], 1, 0.9, 0)
        ids = generator.tokenizer(prompt.passage, return_tensors="pt")["input_ids"].to(DEVICE)
        with torch.inference_mode():
            shares.append(generator.model(ids).logits[0].float().log_softmax(1))
    divergence = (shares[0].exp() * (shares[0] - shares[1])).sum(1).mean()
    assert divergence < 0.03  # nats, of the 3 or so that a token carries


def test_drafts_do_not_depend_on_the_number_of_cores(tiny_models, monkeypatch):
    monkeypatch.setattr("hellaswag.neural.generator._ON_A_CORE", 16)
    prompts, usual, drafts = [c.prompt for c in texts.cases(8)], torch.get_num_threads(), []
    try:
        for cores in (1, 3):
            torch.set_num_threads(cores)
            drafts.append(Generator.load(tiny_models[0]).draft(prompts, 8, 0.95, 0))
            assert torch.get_num_threads() == cores
    finally:
        torch.set_num_threads(usual)
    assert drafts[0] == drafts[1]


def test_a_model_of_the_wrong_kind_or_with_pickled_weights_is_refused(tiny_models, tmp_path):
    with pytest.raises(ModelError, match="Choose a causal language model"):
        loading.resolve(tiny_models[1], "generator")
    with pytest.raises(ModelError, match="Choose an encoder"):
        loading.resolve(tiny_models[0], "encoder")
    model, tokenizer = loading.load(tiny_models[1], "encoder")
    model.config.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")
    with pytest.raises(ModelError, match="needs safetensors"):
        loading.resolve(str(tmp_path), "encoder")
