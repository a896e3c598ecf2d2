import pytest
import torch
from tiny_models import BACKBONES, composite, mixed_batch

from kinelm.language import linears, replay
from kinelm.language.decoding import Sampling, decode
from kinelm.language.replay import Tape
from kinelm.language.scoring import score
from kinelm.rewards import MotionReward
from kinelm.training import GRPO


@pytest.fixture(autouse=True)
def recomputed(monkeypatch):
    """Every layer counts as large. Lists the products that a replay did not find on its tape."""
    found = []

    def linear(*arguments, **options):
        found.extend([1] * torch.is_grad_enabled())
        return linears.linear(*arguments, **options)

    monkeypatch.setattr(linears, "LARGE", 0)
    monkeypatch.setattr(replay, "linear", linear)
    return found


def both_ways(model, batch, sampling):
    """Log-probabilities and gradients, replayed and plain."""
    tape, task, weights = Tape(), model.tasks[0], [p for p in model.parameters() if p.requires_grad]
    answers = decode(model.prompts(batch), task, range(len(batch)), sampling, tape=tape)
    assert tape.outputs
    torch.clear_autocast_cache()
    shares, results = torch.randn_like(answers.log_probs), []
    for known in (tape, None):
        log_probs = score(model.prompts(batch), task, answers, sampling, known)
        results.append([log_probs, *torch.autograd.grad((shares * log_probs).mean(), weights)])
    assert not tape.outputs
    return results


@pytest.mark.parametrize("backbone", BACKBONES)
@pytest.mark.parametrize(
    "sampling",
    [
        Sampling(3, everything=True),
        Sampling(11, everything=True),
        Sampling(1),
        Sampling(4),
        Sampling(2, everything=True, constrained=False),
    ],
)
def test_a_replay_has_the_plain_scores_and_gradients(generated_corpus, recomputed, backbone, sampling):
    model, batch = composite(backbone), mixed_batch(generated_corpus, 4)
    assert 0 < batch.inputs["scene"]["mask"].any(1).sum() < 4
    # Sentences then end at different steps.
    end = model.language_model.end
    heads = model.language_model._heads(0, end + 1)
    heads[0][0].data[end] *= 8
    torch.testing.assert_close(*both_ways(model, batch, sampling), atol=3e-4, rtol=1e-3)
    assert not recomputed


def test_adapters_learn_the_same_over_a_replayed_backbone(generated_corpus, recomputed):
    model = composite(language={"lora_rank": 2})
    for name, parameter in model.named_parameters():
        if "lora_B" in name:
            parameter.data.normal_(std=0.1)
    results = both_ways(model, mixed_batch(generated_corpus, 2), Sampling(3, everything=True))
    torch.testing.assert_close(*results, atol=3e-4, rtol=1e-3)
    assert not recomputed


def test_a_layer_that_runs_twice_is_computed_anew(generated_corpus, recomputed):
    model = composite()
    layers = model.language_model.backbone.layers
    layers[1].mlp = layers[0].mlp
    results = both_ways(model, mixed_batch(generated_corpus, 2), Sampling(3, everything=True))
    torch.testing.assert_close(*results, atol=3e-4, rtol=1e-3)
    assert len(recomputed) == 6


def test_gradients_agree_in_bf16(generated_corpus):
    with torch.autocast("cpu", torch.bfloat16):
        results = both_ways(composite(), mixed_batch(generated_corpus, 2), Sampling(3, everything=True))
    replayed, plain = (torch.cat([part.flatten() for part in result[1:]]) for result in results)
    assert (replayed - plain).norm() < 0.1 * plain.norm()


@pytest.mark.parametrize("checkpointing", [False, True])
def test_only_grpos_first_update_replays_and_not_with_checkpointing(generated_corpus, checkpointing):
    model = composite()
    if checkpointing:
        model.language_model.backbone.gradient_checkpointing_enable({"use_reentrant": False})
    trainer = GRPO(model, [MotionReward()], group=3)
    experience = trainer.experience(mixed_batch(generated_corpus, 2))[0]
    tape, weights = experience.tape, [p for p in trainer.parameters() if p.requires_grad]
    assert tape is None if checkpointing else tape.outputs
    first = torch.autograd.grad(trainer(experience)["loss"], weights)
    assert experience.tape is None and (checkpointing or not tape.outputs)
    torch.testing.assert_close(
        torch.autograd.grad(trainer(experience)["loss"], weights), first, atol=1e-4, rtol=1e-3
    )
