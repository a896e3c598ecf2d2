"""Futures and narration for the newest window of a stream."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch

from kinelm.errors import KineLMError
from kinelm.geometry.rotations import to_quaternions, turn, yaw
from kinelm.geometry.timing import FPS, SPAN
from kinelm.inference.decoded import Decoded, WindowModel, future_of
from kinelm.inference.windowing import Windowing
from kinelm.records import Scene, Spatial
from kinelm.records.frame import Frame


@dataclass(frozen=True, eq=False)
class Forecast:
    """What follows the sample at `time`, in seconds on the input's clock and metres in its own axes.

    Attributes:
        future_time: (50,).
        future_joints: (modes, 50, 23, 3), likeliest first, as are `probabilities` and `future_text`.
        future_rotations: (modes, 50, 23, 4) parent-relative quaternions, xyzw.
        probabilities: Empty for a method that has none.
        spatial: Free space around the wearer, if there is a scene.
        narrated: False while only the motion is known, and the texts are still empty.
    """

    time: float
    future_time: np.ndarray
    future_joints: np.ndarray
    future_rotations: np.ndarray
    probabilities: list[float]
    spatial: Spatial | None
    narrated: bool = False
    past_text: str | None = None
    future_text: tuple[str, ...] = ()


@dataclass
class Forecaster:
    """Calls `publish` twice for each window: when the futures are chosen, and when the texts are written."""

    model: WindowModel
    modes: int
    seed: int
    publish: Callable[[Forecast], None]

    @torch.inference_mode()
    def __call__(
        self, now: float, positions: np.ndarray, rotations: np.ndarray, scene: Scene | None, frame: Frame
    ) -> None:
        """Forecast from one window of (1, 52, 3, 3) positions and (1, 52, 3, 4) quaternions."""
        windowing = Windowing(self.model, self.seed, scene)
        windows = windowing.cut(positions, rotations, np.array([now]))
        origin, angle = windows.origin, windows.angle
        spatial = windows.rooms[0].spatial if windows.rooms else None
        found: list[Forecast] = []

        def on_motion(decoded: Decoded) -> None:
            if decoded.past is None or decoded.futures is None:
                raise KineLMError(
                    "This model has no past and future motion. Use a Stage II model, or give --every 0."
                )
            each = torch.zeros(decoded.futures.shape[1], dtype=torch.long, device=self.model.device)
            futures = future_of(decoded.past.rows(each), decoded.futures[0], decoded.planted)
            joints, local = (part[:, :SPAN].cpu().double() for part in (futures.joints(), futures.local))
            local[:, :, 0] = yaw(angle) @ local[:, :, 0]
            if not joints.isfinite().all():
                raise KineLMError("The futures are not finite. The model's weights may be damaged.")
            own = frame.from_library((turn(joints, angle) + origin).numpy())
            turns = frame.rotations_from_library(to_quaternions(local).numpy())
            time = now + np.arange(1, SPAN + 1) / FPS
            chances = [] if decoded.probabilities is None else decoded.probabilities[0].tolist()
            found.append(Forecast(now, time, own, turns, chances, spatial))
            self.publish(found[0])

        decoded = windowing.decode(windows, self.modes, on_motion)
        if not found:
            on_motion(decoded)
        past = decoded.past_text[0] if decoded.past_text else None
        future = decoded.future_text[0] if decoded.future_text else []
        self.publish(replace(found[0], narrated=True, past_text=past, future_text=tuple(future)))
