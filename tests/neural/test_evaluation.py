import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers

from hellaswag.audit.auditing import audit
from hellaswag.evaluation import evaluating
from hellaswag.evaluation.baselines import ABLATIONS, Baseline
from hellaswag.evaluation.prompts import requests_for
from hellaswag.neural import devices, loading, shared_prompts, word_networks
from hellaswag.neural.likelihood import Scorer
from tests.support import texts
from tests.support.datasets import items, pairs, with_tell
from tests.support.tiny_models import tiny_tokenizer

WINDOW = 32


@pytest.mark.parametrize("family", [*shared_prompts.FAMILIES, "mistral"])
def test_likelihoods_are_those_of_each_answer_read_alone(family, monkeypatch):
    tokenizer = tiny_tokenizer()
    tokenizer.eos_token = "[SEP]"
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2}
    config = transformers.AutoConfig.for_model(
        family,
        **sizes | {"num_attention_heads": 2, "num_key_value_heads": 2, "initializer_range": 0.3},
        vocab_size=len(tokenizer),
        max_position_embeddings=WINDOW,
    )
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    monkeypatch.setattr(loading, "load", lambda name, role: (copy.deepcopy(model), tokenizer))
    requests = [(query, answers[:2]) for query, answers in requests_for(items(4))]
    requests += [("", ["dog", "red boat"]), (" ".join(texts.WORDS), ["wet dog", "door"])]
    expected = []
    for query, answers in requests:
        for answer in answers:
            context, ending = (tokenizer(text)["input_ids"] for text in (query or "[SEP]", answer))
            with torch.inference_mode():
                logits = model(torch.tensor([(context + ending)[-WINDOW - 1 : -1]])).logits[0]
            shares = logits[-len(ending) :].log_softmax(1)
            expected.append(float(shares[range(len(ending)), ending].sum()))
    tolerance = 0.5 if devices.best_device().type == "cuda" else 1e-3  # bfloat16 there
    assert Scorer(family).log_likelihoods(requests) == pytest.approx(expected, abs=tolerance)


def test_a_real_model_needs_the_context_that_the_answer_depends_on(real_models):
    capitals = {"France": "Paris", "Italy": "Rome", "Japan": "Tokyo", "Russia": "Moscow"}
    dataset = items(4)
    dataset = dataset.having(
        replace(
            e,
            context=f"{c} is in {land}. The capital of {land} is",
            options=(*capitals.values(),),
            label=n,
        )
        for n, (e, (land, c)) in enumerate(zip(dataset.examples, capitals.items(), strict=True))
    )
    found = evaluating.zero_shot(dataset, real_models[0], without_context=True).to_json()
    blind = found["without_context"]["acc"]
    assert (found["acc"], blind["accuracy"]["value"], blind["same_answer"]["value"]) == (
        1,
        0.25,
        0.25,
    )


@pytest.mark.parametrize("kind", ["fasttext", "bilstm", "esim", "deiste"])
@pytest.mark.parametrize("make", [items, lambda count: pairs(count * 2, classes=("a", "b"))])
@pytest.mark.slow
def test_every_word_baseline_learns_a_shortcut(kind, make, tiny_models):
    baseline = Baseline(kind, "" if kind == "fasttext" else tiny_models[1], epochs=4)
    assert evaluating.trained(with_tell(make(200)), baseline).accuracy().value > 0.8


def test_a_users_vectors_are_used_and_a_seed_repeats(tmp_path):
    def table(scale, seed=0):
        vectors = np.random.default_rng(0).normal(size=(len(texts.WORDS), 4)) * scale
        lines = (" ".join([w, *map(str, v)]) for w, v in zip(texts.WORDS, vectors, strict=True))
        (tmp_path / "glove.txt").write_text("\n".join(lines))
        baseline = Baseline("deiste", vectors=str(tmp_path / "glove.txt"), epochs=1)
        return evaluating.trained(pairs(10, 1), baseline, pairs(40), seed=seed).tables["acc"]

    assert np.allclose(table(1), table(1), atol=1e-5)
    assert not np.allclose(table(1), table(2), atol=1e-5)


@pytest.mark.parametrize("name", ["BagOfNgrams", "BiLSTM", "ESIM", "DeIsTe"])
def test_padding_changes_no_score(name):
    torch.manual_seed(0)
    network = getattr(word_networks, name)(torch.nn.Embedding(9, 6, padding_idx=0), 3).eval()
    alone = network(torch.tensor([[1, 2]]), torch.tensor([[3, 4, 5]]))
    padded = network(torch.tensor([[1, 2, 0, 0], [6] * 4]), torch.tensor([[3, 4, 5, 0], [7] * 4]))
    torch.testing.assert_close(padded[:1], alone)


def test_each_ablation_cuts_off_its_own_part_of_deiste():
    def gradients(without):
        torch.manual_seed(0)
        network = word_networks.DeIsTe(torch.nn.Embedding(9, 6, padding_idx=0), 3, without)
        network(torch.tensor([[1, 2]]), torch.tensor([[2, 4, 5]])).sum().backward()
        layers = network.dynamic, network.match, network.places
        return [
            0 if layer.weight.grad is None else float(layer.weight.grad.norm()) for layer in layers
        ]

    whole = gradients(())
    no_dynamic, no_match, no_position = (gradients((part,)) for part in ABLATIONS)
    assert min(whole) > 0 == no_match[1] == no_position[2]
    assert no_dynamic[0] > 1.1 * whole[0]


@pytest.mark.slow
def test_a_real_encoder_is_fine_tuned_on_what_its_probe_may_read(real_models, monkeypatch):
    from hellaswag.audit import auditing

    usual = auditing.probes_for
    monkeypatch.setattr(auditing, "probes_for", lambda dataset: usual(dataset)[:2])
    found = audit(with_tell(pairs(120, classes=("a", "b"))), encoder=real_models[1])
    tuned = {probe.name: probe.flagged for probe in found.probes if probe.model}
    assert tuned == {"hypothesis-only (fine-tuned)": True, "premise-only (fine-tuned)": False}
