"""The past and the future of a window in one shape, so that each measure is written once for both."""

from dataclasses import dataclass

from jaxtyping import Bool, Float
from torch import Tensor

from kinelm.errors import KineLMError
from kinelm.records.windows import Outputs, Truth

PARTS = ("past", "future")


@dataclass
class Segment:
    """One half of a batch of windows.

    Attributes:
        joints: The predicted modes in float32, likeliest first. A past has one.
        text: The description of the likeliest mode.
        mask: The frames that the truth has.
        references: Every true caption of each window.
    """

    joints: Float[Tensor, "batch modes time 23 3"] | None
    text: list[str] | None
    true_joints: Float[Tensor, "batch time 23 3"]
    mask: Bool[Tensor, "batch time"]
    references: list[list[str]]

    @classmethod
    def of(cls, outputs: Outputs, truth: Truth, part: str) -> "Segment":
        """The "past" or the "future". Predictions that do not fit the truth are refused."""
        if part == "past":
            joints = None if outputs.past_joints is None else outputs.past_joints[:, None]
            text, true, mask, references = (
                outputs.past_text,
                truth.past_joints,
                truth.past_mask,
                truth.past_text,
            )
        elif part == "future":
            joints = outputs.future_joints
            text = None if outputs.future_text is None else [modes[0] for modes in outputs.future_text]
            true, mask, references = truth.future_joints, truth.future_mask, truth.future_text
        else:
            raise KineLMError(f"Unknown part {part!r}. Choose {' or '.join(PARTS)}.")
        if text is not None and len(text) != len(true):
            raise KineLMError(f"{part}_text has {len(text)} rows for {len(true)} windows. Give one for each.")
        if joints is not None:
            joints = joints.to(true.device).float()
            _check(joints, true, truth.ids, part)
        return cls(joints, text, true.float(), mask, references)


def _check(joints: Tensor, true: Tensor, ids: Tensor, part: str) -> None:
    if joints.shape[:1] + joints.shape[2:] != true.shape:
        raise KineLMError(
            f"{part}_joints does not fit the truth, whose shape is {tuple(true.shape)}. "
            "A past has the same shape, and a future has an axis of modes after the first."
        )
    broken = ~joints.flatten(1).isfinite().all(1)
    if broken.any():
        raise KineLMError(
            f"{part}_joints is not finite in window {int(ids[broken][0])}. The model may have diverged: "
            "lower its learning rate."
        )
