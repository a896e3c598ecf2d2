"""The body at every sample, from a network that runs at only some of them."""

import numpy as np
import torch
from scipy.special import expit

from kinelm.data.inputs import tracking_input
from kinelm.geometry.rotations import yaw
from kinelm.geometry.skeleton import FEET, JOINTS, TRACKED
from kinelm.geometry.timing import FPS
from kinelm.inference.live import limbs
from kinelm.inference.live.filters import Easing, Follower, Previous, Recurrence

#: A foot counts as standing when it is slower than this (m/s) and this near the lower foot's height (m).
STANDING_SPEED, STANDING_HEIGHT = 1.0, 0.08
#: Seconds in which a foot goes back to where the network has it: while it stands, and once it has left.
HOLD, RELEASE = 1.0, 0.1
#: Seconds over which a foot's speed is averaged, so that a tracker's noise does not lift it.
SPEED_SPAN = 0.03
#: How abruptly a foot goes from standing to swinging, around those limits.
SHARPNESS = 8.0


class Tracker:
    """Poses a body in the library's frame.

    Args:
        network: From a window's `features` and `mask` to segment rotations and the body's offsets.
    """

    def __init__(self, network: torch.nn.Module) -> None:
        self._network, self._device = network, next(network.parameters()).device
        self._follower: Follower | None = None
        self._size, self._evidence = np.zeros(3 * JOINTS), 0.0
        self._times, self._poses = Previous(), Recurrence()
        self._places, self._turns, self._feet = Easing(), Easing(), _Feet()

    def __call__(
        self,
        time: np.ndarray,
        poses: np.ndarray,
        ticks: np.ndarray,
        windows: tuple[np.ndarray, np.ndarray] | None,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(n, 23, 3) joints, (n, 23, 4) parent-relative quaternions and (n, 23, 3) offsets.

        Args:
            poses: (n, 3, 7) positions and quaternions, NaN where lost.
            ticks: The rows at which the network runs, on `windows`. The stream's first row must be one.
        """
        earlier = self._times(time)
        steps, followed = time - earlier, self._follow(time, earlier, ticks, windows)
        world = limbs.orthonormal(followed[:, : 6 * JOINTS].reshape(-1, JOINTS, 3, 2))
        offsets = followed[:, 6 * JOINTS :].reshape(-1, JOINTS, 3)
        free = limbs.joints_of(world, offsets)

        # Without the head nothing can be placed, so the last sample that had one stands in.
        live = np.isfinite(poses[:, :1, :1])
        known = np.isfinite(poses)
        poses, known = np.split(
            self._poses.held(np.concatenate([np.where(known, poses, 1), known], 2), live), 2, 2
        )
        placed, turned, live = known[..., 0] > 0, known[..., 3] > 0, live[..., 0]
        goals = np.where(placed[..., None], poses[..., :3] - poses[:, :1, :3], free[:, TRACKED])
        goals[:, 0] = poses[:, 0, :3]
        goals = self._places(goals, placed & live, steps)
        head = goals[:, :1]
        ankles = _shifted_ankles(free, self._feet(free[:, FEET] + head, steps))
        limbs.bend_limbs(world, free, np.concatenate([goals[:, 1:], ankles], 1))

        goals = np.where(turned[..., None, None], limbs.matrices_of(poses[..., 3:]), world[:, TRACKED])
        goals = self._turns(goals.reshape(-1, 3, 9), turned & live, steps)
        world[:, TRACKED] = limbs.orthonormal(goals.reshape(-1, 3, 3, 3))
        return limbs.joints_of(world, offsets) + head, limbs.local_quaternions(world), offsets

    def _follow(
        self,
        time: np.ndarray,
        earlier: np.ndarray,
        ticks: np.ndarray,
        windows: tuple[np.ndarray, np.ndarray] | None,
    ) -> np.ndarray:
        """For each sample, two columns of every segment's rotation and then the offsets, in one row."""
        ends = [*ticks, len(time)]
        parts = [] if self._follower is None else [self._follower.at(time[: ends[0]])]
        estimates = [] if windows is None else zip(*self._estimate(*windows), strict=True)
        for tick, end, (frames, size, filled) in zip(ticks, ends[1:], estimates, strict=True):
            # The size is a mean over the whole stream, in which a window that is nearly empty says little.
            self._evidence += filled**2
            self._size = self._size + (size - self._size) * filled**2 / self._evidence
            value = np.concatenate([frames[1], self._size])
            velocity = np.concatenate([(frames[1] - frames[0]) * FPS, np.zeros_like(size)])
            if self._follower is None:
                self._follower = Follower(time[tick], value, velocity)
            else:
                self._follower.aim(time[tick], value, velocity, earlier[tick])
            parts.append(self._follower.at(time[tick:end]))
        return np.concatenate(parts)

    @torch.inference_mode()
    def _estimate(self, positions: np.ndarray, rotations: np.ndarray) -> tuple[np.ndarray, ...]:
        """Per window: the rotations of its last two frames, the offsets, and the share of frames with a head."""
        tracking, _, angle = tracking_input(positions, rotations)
        world, offsets = self._network(
            tracking["features"].to(self._device), tracking["mask"].to(self._device)
        )
        frames = (yaw(angle)[:, None, None] @ world[:, -2:, :, :, :2].cpu().double()).flatten(2).numpy()
        seen = np.isfinite(positions[:, :, 0, 0])
        frames[:, 0] = np.where(seen[:, -2, None], frames[:, 0], frames[:, 1])
        return frames, offsets.flatten(1).cpu().double().numpy(), seen.mean(1)


def _shifted_ankles(joints: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """A leg that is pulled longer lifts its heel a little, where its knee would otherwise snap straight."""
    hips = joints[:, limbs.ENDS[2:] - 2]
    legs = joints[:, limbs.ENDS[2:]] - hips
    moved = legs + shifts
    drop = np.sqrt(np.maximum((legs**2).sum(-1) - (moved[..., :2] ** 2).sum(-1), 0))
    moved[..., 2] += np.clip(-drop - moved[..., 2], 0, np.hypot(shifts[..., 0], shifts[..., 1]) / 2)
    return hips + moved


class _Feet:
    """How far to move each ankle so that a standing foot stays where it is."""

    def __init__(self) -> None:
        self._before, self._velocity, self._shift = Previous(), Recurrence(), Recurrence()

    def __call__(self, feet: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """(n, 2, 3) shifts for (n, 4, 3) `FEET` in the world, `steps` seconds apart."""
        feet, steps = feet.reshape(-1, 2, 2, 3), np.maximum(steps, 1e-9)[:, None, None]
        moves = (feet - self._before(feet)) * (1, 1, 0)
        keep = np.exp(-steps / SPEED_SPAN)[..., None]
        squares = (self._velocity(keep, (1 - keep) * moves / steps[..., None]) ** 2).sum(-1, keepdims=True)
        # A foot rolls from heel to toe, so the slower of its two joints is the one on the ground.
        shares = 1 / (squares + 1e-3) ** 2
        shares /= shares.sum(2, keepdims=True)
        slip, speed = (shares * moves).sum(2), np.sqrt((shares * squares).sum(2))
        height = feet[..., 2:].min(2)
        low = expit(SHARPNESS * (1 - (height - height.min(1, keepdims=True)) / STANDING_HEIGHT))
        standing = low * expit(SHARPNESS * (1 - speed / STANDING_SPEED))
        keep = np.exp(-steps * (standing / HOLD + (1 - standing) / RELEASE))
        return self._shift(keep, -keep * standing * slip)
