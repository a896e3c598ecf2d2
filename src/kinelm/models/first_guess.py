"""Shows a refiner, halfway, what its answer so far would mean in the world.

Whether a foot slides or sinks, or an arm is too short for its wrist, takes products of the answer with the
measurements. A network finds those slowly, so they are computed for it.
"""

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.functional import layer_norm

from kinelm.geometry import skeleton, three_point
from kinelm.geometry.rotations import turn
from kinelm.geometry.timing import FPS

#: Shoulders, elbows, hips, knees and ankles, each left and then right as the wrists are.
GUESSED = [12, 8, 13, 9, 19, 15, 20, 16, 21, 17]
_AT_REST = (skeleton.CHAINS_FROM_HEAD @ skeleton.OFFSETS)[GUESSED]
_IMPLIED = 30


class FirstGuess(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.joints = nn.Linear(width, 3 * len(GUESSED))
        self.back = nn.Linear(3 * len(GUESSED) + _IMPLIED, width)
        nn.init.normal_(self.joints.weight, std=1e-3)

    def forward(
        self,
        x: Float[Tensor, "batch time width"],
        tracking: Float[Tensor, "batch time 54"],
        angle: Float[Tensor, "batch time"],
    ) -> tuple[Float[Tensor, "batch time width"], Float[Tensor, "batch time 10 3"]]:
        """The features with what the guess implies, and the guess: joints relative to the head, in the window's axes.

        `angle` is each frame's heading. No frame depends on a later one.
        """
        with torch.autocast(x.device.type, enabled=False):
            moved = self.joints(layer_norm(x.float(), x.shape[-1:])).unflatten(-1, (-1, 3))
            joints = turn(moved / 2 + torch.from_numpy(_AT_REST).to(moved), angle[..., None])
            shown = torch.cat([moved.detach().flatten(2), _implied(joints.detach(), tracking, angle)], -1)
        return x + self.back(shown), joints


def _implied(joints: Tensor, tracking: Tensor, angle: Tensor) -> Tensor:
    """The ankles' heights and velocities, and the ways from shoulders and elbows to the wrists, scaled to about one."""
    positions, rotations = three_point.measurements(tracking)
    joints = joints + positions[:, :, :1]
    ankles, wrists = joints[:, :, -2:], positions[:, :, 1:]
    velocity = ankles.diff(dim=1, prepend=ankles[:, :1]) * FPS
    arms, forearms = wrists - joints[:, :, :2], wrists - joints[:, :, 2:4]
    vectors = turn(torch.cat([velocity.asinh(), 4 * arms, 4 * forearms], 2), -angle[..., None])
    from_hands = 4 * (rotations[:, :, 1:] * forearms[..., None]).sum(-2)
    sizes = [8 * ankles[..., 2], 2 * velocity.norm(dim=-1).asinh(), 8 * arms.norm(dim=-1) - 4]
    return torch.cat([vectors.flatten(2), from_hands.flatten(2), *sizes], -1).nan_to_num()
