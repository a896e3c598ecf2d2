import pytest
import torch
from tiny_models import composite, mixed_batch

from kinelm import KineLMError
from kinelm.language.scoring import generated, score
from kinelm.rewards import FormatReward, MotionReward, Reward
from kinelm.training import GRPO


class Ahead(Reward):
    def __call__(self, rollouts):
        return rollouts.future_joints[:, -1, 0, 0]


class Plain(Reward):
    def __call__(self, rollouts):
        return torch.tensor([float(sum(map(str.isascii, text))) for text in rollouts.past_text])


class Broken(Reward):
    def __call__(self, rollouts):
        return torch.full((len(rollouts),), torch.nan)


@pytest.fixture(scope="module")
def batch(generated_corpus):
    return mixed_batch(generated_corpus, 2)


def test_defaults_are_the_papers():
    trainer = GRPO(composite(), [MotionReward()])
    assert (trainer.sampling.rows, trainer.clip, trainer.kl, trainer.learning_rate) == (6, 0.2, 0.001, 1e-6)


def test_the_loss_is_the_papers_objective_token_by_token(batch):
    trainer = GRPO(composite(), [Ahead()], kl=0.3, temperature=0.9)
    experience, _ = trainer.experience(batch)
    at_first = trainer(experience)
    assert abs(at_first["loss"]) < 1e-4 and at_first["kl"] < 1e-6 and at_first["clipped"] == 0
    assert len({str(codes) for codes in experience.answers.values["past_motion"]}) == 12

    trainer.policy.language_model.added.data += 0.05 * torch.randn_like(trainer.policy.language_model.added)
    answers, expected = experience.answers, []
    now = score(trainer.policy.prompts(batch), trainer.policy.tasks[0], answers, trainer.sampling)
    for row, chosen in enumerate(generated(answers)):
        ratio, advantage = (now[row] - answers.log_probs[row])[chosen].exp(), experience.advantages[row]
        # The policy that sampled is the reference here, so its ratio to the present one is 1 / ratio.
        kl = 1 / ratio + ratio.log() - 1
        expected.append(
            (torch.minimum(ratio * advantage, ratio.clamp(0.8, 1.2) * advantage) - 0.3 * kl).mean()
        )
    losses = trainer(experience)
    assert losses["clipped"] > 0
    torch.testing.assert_close(losses["loss"], -torch.stack(expected).mean(), atol=1e-5, rtol=1e-3)


def test_the_first_update_reuses_the_encoders_pass_and_has_a_later_ones_gradients(batch):
    trainer, passes = GRPO(composite(), [Ahead()], group=3), []
    trainer.policy.encoders["tracking"].register_forward_hook(lambda *_: passes.append(1))
    experience, weights = trainer.experience(batch)[0], [p for p in trainer.parameters() if p.requires_grad]
    first = torch.autograd.grad(trainer(experience)["loss"], weights)
    assert len(passes) == 1
    torch.testing.assert_close(torch.autograd.grad(trainer(experience)["loss"], weights), first)
    assert len(passes) == 2


def test_updates_raise_the_reward_and_leave_the_reference(batch):
    trainer = GRPO(composite(), [Plain()], group=16)
    reference = {key: value.clone() for key, value in trainer.reference.state_dict().items()}
    before = trainer.roll_out(batch, [1, 2])[1]
    optimizer = torch.optim.Adam([p for p in trainer.parameters() if p.requires_grad], 1e-2)
    for _ in range(8):
        optimizer.zero_grad()
        trainer(trainer.experience(batch)[0])["loss"].backward()
        optimizer.step()
    assert trainer.roll_out(batch, [1, 2])[1].mean() > before.mean() + before.std(1).mean() / 2
    torch.testing.assert_close(trainer.reference.state_dict(), reference, atol=0, rtol=0)


def test_tied_groups_are_logged_and_teach_nothing(batch):
    experience, logs = GRPO(composite(), [FormatReward()]).experience(batch)
    assert logs["reward/tied_groups"] == 1 and logs["reward/FormatReward/spread"] == 0
    assert not experience.advantages.any()


def test_unconstrained_rollouts_are_penalised_for_their_format(batch):
    _, logs = GRPO(composite(), [FormatReward(), MotionReward()], group=2, constrained=False).experience(
        batch
    )
    assert logs["reward/malformed"] == 1 and logs["reward/FormatReward/mean"] == -3


def test_a_reward_that_is_not_finite_is_named(batch):
    with pytest.raises(KineLMError, match="reward Broken gave a score that is not finite"):
        GRPO(composite(), [MotionReward(), Broken()]).experience(batch)


@pytest.mark.parametrize("language", [{}, {"gradient_checkpointing": True}])
def test_gradients_reach_every_weight_under_autocast(batch, language):
    trainer = GRPO(composite(language=language), [Ahead()], group=2)
    with torch.autocast("cpu", torch.bfloat16):
        loss = trainer(trainer.experience(batch)[0])["loss"]
    loss.backward()
    assert all(
        p.grad is not None and p.grad.isfinite().all() for p in trainer.parameters() if p.requires_grad
    )
