"""Futures and narration for the newest window of a stream."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from lightning.pytorch.utilities import move_data_to_device

from kinelm.data import inputs
from kinelm.data.scenes import scene_window
from kinelm.errors import KineLMError
from kinelm.geometry.rotations import to_quaternions, turn, yaw
from kinelm.geometry.timing import FPS, SPAN
from kinelm.inference.decoded import Decoded, WindowModel, future_of
from kinelm.records import Scene, Spatial
from kinelm.records.frame import Frame
from kinelm.records.windows import Batch


@dataclass(frozen=True, eq=False)
class Forecast:
    """What follows the sample at `time`, in seconds on the input's clock and metres in its own axes.

    Attributes:
        future_time: (50,).
        future_joints: (modes, 50, 23, 3), likeliest first, as are `probabilities` and `future_text`.
        future_rotations: (modes, 50, 23, 4) parent-relative quaternions, xyzw.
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
        model, obstacles, spatial = self.model, None, None
        tracking, origin, angle = inputs.tracking_input(positions, rotations)
        batch = Batch({"tracking": tracking})
        if scene is not None:
            room = scene_window(
                scene, model.scene_view, positions[0, -1, 0], float(angle), now, np.random.default_rng(0)
            )
            batch.inputs["scene"], batch.values = (
                inputs.scene_input([room]),
                inputs.spatial_values([room.spatial]),
            )
            obstacles, spatial = [torch.from_numpy(room.obstacles).to(model.device)], room.spatial
        found: list[Forecast] = []

        def on_motion(decoded: Decoded) -> None:
            if decoded.past is None or decoded.futures is None or decoded.probabilities is None:
                raise KineLMError("This model's task has no past and future motion. Use a Stage II model.")
            each = torch.zeros(decoded.futures.shape[1], dtype=torch.long, device=model.device)
            futures = future_of(decoded.past.rows(each), decoded.futures[0], decoded.planted)
            joints, local = (part[:, :SPAN].cpu().double() for part in (futures.joints(), futures.local))
            local[:, :, 0] = yaw(angle) @ local[:, :, 0]
            if not joints.isfinite().all():
                raise KineLMError("The futures are not finite. The model's weights may be damaged.")
            own = frame.from_library((turn(joints, angle) + origin).numpy())
            turns = frame.rotations_from_library(to_quaternions(local).numpy())
            time = now + np.arange(1, SPAN + 1) / FPS
            found.append(Forecast(now, time, own, turns, decoded.probabilities[0].tolist(), spatial))
            self.publish(found[0])

        batch = move_data_to_device(batch, model.device)
        decoded = model.decode_windows(batch, [self.seed], self.modes, obstacles, on_motion=on_motion)  # type: ignore[arg-type]
        if not found:
            on_motion(decoded)
        past = decoded.past_text[0] if decoded.past_text else None
        future = decoded.future_text[0] if decoded.future_text else []
        self.publish(replace(found[0], narrated=True, past_text=past, future_text=tuple(future)))
