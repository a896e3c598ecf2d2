"""Group relative policy optimisation of a composite."""

import copy
import time
from dataclasses import dataclass
from typing import Any, Self

import torch
from jaxtyping import Float
from lightning.pytorch.utilities import rank_zero_warn
from torch import Tensor

from kinelm.component import Component
from kinelm.errors import KineLMError
from kinelm.language.decoding import Answers, Sampling, decode
from kinelm.language.prompts import Prompts
from kinelm.language.replay import Tape
from kinelm.language.scoring import generated, score
from kinelm.models import readout
from kinelm.models.composite import MotionLM
from kinelm.records.windows import Batch, Outputs, repeat
from kinelm.registry import register
from kinelm.rewards import Reward, Rollouts

#: A group whose rewards differ by less than this is tied, and teaches nothing.
_TIED = 1e-6
_TIED_STEPS_TO_WARN = 10


@dataclass
class Experience:
    """A batch's rollouts, with all that an update needs from the time they were drawn.

    Attributes:
        prompts: What the policy's encoders gave then, with gradients. The first update uses it up.
        tape: The backbone's products then, which the first update uses up too.
    """

    batch: Batch
    answers: Answers
    advantages: Float[Tensor, " rollouts"]
    reference_log_probs: Float[Tensor, "rollouts length"]
    prompts: Prompts | None = None
    tape: Tape | None = None


@register("trainers")
class GRPO(Component):
    """Samples a group of answers per window, and reinforces those that beat their group.

    Dropout is off throughout, so that answers are scored by the very policy that drew them.

    Args:
        policy: The model to improve. A frozen copy of it is the reference.
        rewards: Their weighted sum is a rollout's reward.
        group: Rollouts per window.
        clip: How far from one a token's probability ratio may go and still earn more.
        kl: Weight of the divergence from the reference.
        updates: Optimiser steps per set of rollouts.
        temperature: Of sampling, and so of the distribution that is scored.
        constrained: Sample legal tokens only. Without it answers can break, and a format reward matters.
    """

    def __init__(
        self,
        policy: MotionLM,
        rewards: list[Reward],
        group: int = 6,
        clip: float = 0.2,
        kl: float = 0.001,
        updates: int = 1,
        temperature: float = 1.0,
        constrained: bool = True,
        learning_rate: float = 1e-6,
        warmup_steps: int = 0,
    ) -> None:
        super().__init__()
        names = [reward.name for reward in rewards]
        if not names or len(set(names)) < len(names):
            raise KineLMError(f"GRPO needs at least one reward, and each only once. `rewards` has {names}.")
        if group < 2 or updates < 1 or temperature <= 0:
            raise KineLMError(
                "GRPO needs a group of at least 2, at least 1 update, and a temperature above 0."
            )
        self.policy, self.reference = policy, copy.deepcopy(policy).requires_grad_(False)
        self.rewards, self.clip, self.kl, self.updates = rewards, clip, kl, updates
        self.sampling = Sampling(group, temperature, everything=True, constrained=constrained)
        self.learning_rate, self.warmup_steps = learning_rate, warmup_steps
        self._kept: dict[int, Experience] = {}
        self._tied_steps, self._update_began = 0, 0.0
        self.train()

    def product(self) -> MotionLM:
        return self.policy

    def train(self, mode: bool = True) -> Self:
        super().train(False)
        self.training = mode
        return self

    @property
    def can_resume_here(self) -> bool:
        """Rollouts are not saved, so a checkpoint waits until their last update is done."""
        return self.global_step % self.updates == 0

    @torch.no_grad()
    def roll_out(
        self, batch: Batch, seeds: list[int], prompts: Prompts | None = None, tape: Tape | None = None
    ) -> tuple[Answers, Tensor, dict[str, Any]]:
        """Answers, their total rewards (windows, group), and statistics to log. `prompts` are the policy's."""
        assert batch.truth is not None
        began = self._clock()
        prompts = prompts or self.policy.prompts(batch)
        answers = decode(prompts, self.policy.tasks[0], seeds, self.sampling, tape=tape)
        outputs, sampled = readout.rollouts_of(self.policy, batch, answers).outputs(), self._clock()
        broken = answers.source.new_tensor(answers.broken)
        rollouts = Rollouts.of(outputs, repeat(batch.truth, self.sampling.rows), broken)
        total = torch.zeros(len(batch), self.sampling.rows, device=broken.device)
        logs: dict[str, Any] = {}
        for reward in self.rewards:
            with torch.autocast(broken.device.type, enabled=False):
                scores = _checked(reward, rollouts).view_as(total)
            total += reward.weight * scores
            logs |= {
                f"reward/{reward.name}/mean": scores.mean(),
                f"reward/{reward.name}/spread": scores.std(1).mean(),
            }
        logs |= {"reward/total": total.mean(), "reward/tied_groups": (total.std(1) < _TIED).float().mean()}
        logs["reward/malformed"] = (broken > 0).float().mean()
        return (
            answers,
            total,
            logs | {"time/rollout": sampled - began, "time/reward": self._clock() - sampled},
        )

    @torch.no_grad()
    def experience(self, batch: Batch) -> tuple[Experience, dict[str, Any]]:
        began = self._clock()
        with torch.enable_grad():
            prompts = self.policy.prompts(batch)
        encoding, language = self._clock() - began, self.policy.language_model
        # A GPU is shorter of memory than of arithmetic. A checkpoint's second pass would find the tape used up.
        replays = self.device.type == "cpu" and language.packs and not language.checkpoints
        seeds, tape = torch.randint(2**62, (len(batch),)).tolist(), Tape() if replays else None
        answers, total, logs = self.roll_out(batch, seeds, prompts, tape)
        logs["time/rollout"] += encoding
        spread = total.std(1, keepdim=True)
        advantages = (total - total.mean(1, keepdim=True)) / spread.clamp_min(_TIED) * (spread >= _TIED)
        began = self._clock()
        reference = score(self.reference.prompts(batch), self.reference.tasks[0], answers, self.sampling)
        logs["time/reference"] = self._clock() - began
        # Autocast would otherwise reuse the weights that it has just cast without gradients.
        torch.clear_autocast_cache()
        return Experience(batch, answers, advantages.flatten(), reference, prompts, tape), logs

    def forward(self, experience: Experience) -> dict[str, Tensor]:
        """The clipped objective as `loss`, averaged over each rollout's generated tokens, then over rollouts."""
        answers, advantages = experience.answers, experience.advantages[:, None]
        prompts, tape = experience.prompts or self.policy.prompts(experience.batch), experience.tape
        experience.prompts = experience.tape = None
        with self.policy.language_model.recomputing():
            log_probs = score(prompts, self.policy.tasks[0], answers, self.sampling, tape)
        chosen = generated(answers)
        share = chosen / chosen.sum(1, keepdim=True).clamp_min(1) / len(chosen)
        ratio, gap = (log_probs - answers.log_probs).exp(), experience.reference_log_probs - log_probs
        clipped = ratio.clamp(1 - self.clip, 1 + self.clip)
        terms = {
            "gain": (torch.minimum(ratio * advantages, clipped * advantages) * share).sum(),
            "kl": ((gap.exp() - gap - 1) * share).sum(),
        }
        for name, term in terms.items():
            if not term.isfinite():
                raise KineLMError(f"GRPO's {name} term is {float(term)}. Lower learning_rate.")
        return {
            "loss": self.kl * terms["kl"] - terms["gain"],
            "kl": terms["kl"],
            "clipped": ((ratio != clipped) * share).sum(),
        }

    def setup(self, stage: str) -> None:
        for reward in self.rewards:
            reward.to(self.trainer.strategy.root_device)

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        slot = batch_idx % self.trainer.accumulate_grad_batches
        if self.can_resume_here or slot not in self._kept:
            self._kept[slot], logs = self.experience(batch)
            self.log_dict(logs, batch_size=len(batch), sync_dist=True)
            self._tied_steps = (self._tied_steps + 1) * bool(logs["reward/tied_groups"] == 1)
            if self._tied_steps == _TIED_STEPS_TO_WARN:
                rank_zero_warn("Every group's rewards are tied, so nothing is learned. See reward/*/spread.")
        self._update_began = self._clock()
        losses = self(self._kept[slot])
        self.report("train", losses, len(batch))
        return losses["loss"]

    def on_train_batch_end(self, *args: Any) -> None:
        self.log("time/update", self._clock() - self._update_began, batch_size=1)

    def validation_step(self, batch: Batch) -> None:
        self._held_out(batch, "val")

    def test_step(self, batch: Batch) -> None:
        self._held_out(batch, "test")

    def predict_step(self, batch: Batch) -> Outputs:
        return self.policy.outputs(batch)

    def _held_out(self, batch: Batch, stage: str) -> None:
        assert batch.truth is not None
        logs = self.roll_out(batch, batch.truth.ids.tolist())[2]
        self.report(
            stage, {key: value for key, value in logs.items() if key.startswith("reward/")}, len(batch)
        )

    def _clock(self) -> float:
        if self.device.type == "cuda":
            torch.cuda.synchronize(self.device)
        return time.perf_counter()


def _checked(reward: Reward, rollouts: Rollouts) -> Tensor:
    try:
        scores = torch.as_tensor(reward(rollouts), dtype=torch.float32, device=rollouts.device)
    except Exception as error:
        error.add_note(f"Raised by the reward {reward.name}.")
        raise
    if scores.shape != (len(rollouts),):
        raise KineLMError(
            f"The reward {reward.name} gave shape {tuple(scores.shape)} for {len(rollouts)} rollouts."
        )
    if not scores.isfinite().all():
        raise KineLMError(
            f"The reward {reward.name} gave a score that is not finite. Fix it, or leave it out."
        )
    return scores
