"""What a reward sees."""

from dataclasses import dataclass

import torch
from jaxtyping import Float, Int
from torch import Tensor

from kinelm.errors import KineLMError
from kinelm.metrics.segments import PARTS, Segment
from kinelm.records.windows import Outputs, Truth


@dataclass
class Rollouts:
    """Sampled answers, decoded. The rollouts of one window are neighbours.

    Joints are in metres at 10 fps in the window's frame: Z up, the origin on the floor below the last
    observed head position, and +X along its heading. An output is None only if the model's task lacks it.

    Attributes:
        malformed: How many fields of each answer broke the template.
        truth: What really happened, with one row per rollout.
    """

    past_joints: Float[Tensor, "rollouts 50 23 3"] | None
    future_joints: Float[Tensor, "rollouts 50 23 3"] | None
    past_text: list[str] | None
    future_text: list[str] | None
    malformed: Int[Tensor, " rollouts"]
    truth: Truth

    @classmethod
    def of(cls, outputs: Outputs, truth: Truth, malformed: Tensor) -> "Rollouts":
        """Rollouts from outputs, truth and counts that all have one row per rollout, and one mode."""
        past, future = (Segment.of(outputs, truth, part) for part in PARTS)
        if (future.joints is not None and future.joints.shape[1] != 1) or malformed.shape != truth.ids.shape:
            raise KineLMError("Rollouts need one mode and one count of malformed fields in each row.")
        past_joints, future_joints = (None if s.joints is None else s.joints[:, 0] for s in (past, future))
        return cls(past_joints, future_joints, past.text, future.text, malformed.to(truth.ids.device), truth)

    def __len__(self) -> int:
        return len(self.malformed)

    @property
    def device(self) -> torch.device:
        return self.truth.past_joints.device

    @property
    def scene(self) -> list[Tensor | None]:
        """Per rollout, (points, 3) obstacles without floor and ceiling, or None without a scene."""
        return self.truth.obstacles

    def segments(self) -> list[Segment]:
        """The past and the future in one shape, for rewards that treat both alike."""
        outputs = Outputs(
            past_joints=self.past_joints,
            future_joints=None if self.future_joints is None else self.future_joints[:, None],
            past_text=self.past_text,
            future_text=None if self.future_text is None else [[text] for text in self.future_text],
        )
        return [Segment.of(outputs, self.truth, part) for part in PARTS]

    def motions(self) -> list[tuple[Tensor, Tensor]]:
        """Predicted joints with the (rollouts, 50) frames that need no truth to be judged.

        These are the observed frames of the past, and every frame of the future.
        """
        parts = (self.past_joints, self.future_joints)
        masks = (self.truth.past_mask, torch.ones_like(self.truth.future_mask))
        return [(joints, mask) for joints, mask in zip(parts, masks, strict=True) if joints is not None]

    def total(self, terms: list[Tensor]) -> Float[Tensor, " rollouts"]:
        """The sum of (rollouts,) terms. NaN marks missing truth, and adds nothing."""
        zero = torch.zeros(len(self), device=self.device)
        return torch.stack([zero, *(term.to(zero) for term in terms)]).nansum(0)
