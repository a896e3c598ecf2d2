"""Runs a model over a recording of any length, window by window."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import torch
from lightning.pytorch.utilities import move_data_to_device
from tqdm import tqdm

from kinelm.data import inputs
from kinelm.data.alignment import align
from kinelm.data.image_features import video_features
from kinelm.data.scenes import SceneWindow, scene_window
from kinelm.errors import KineLMError
from kinelm.geometry.placement import FADE, join
from kinelm.geometry.rotations import from_quaternions, to_quaternions, yaw
from kinelm.geometry.timing import FPS, PADDED_SPAN, SPAN
from kinelm.inference.checks import check_request
from kinelm.inference.decoded import Decoded, WindowModel
from kinelm.inference.futures import carried_on, futures_of
from kinelm.inference.prediction import Prediction
from kinelm.inference.stitching import Stitcher, placed
from kinelm.records import Caption, Motion, Scene, Stream, Tracking, Video
from kinelm.records.windows import Batch

#: Frames between the ends of windows. The other twelve of each overlap the window before.
HOP = 40
#: Windows decoded at once are limited so that their caches stay small, whatever the model.
_WINDOWS_AT_ONCE = 32
#: Past five seconds, a future goes on with the likeliest of this many. One alone would hedge between them.
_ONWARD_MODES = 3


@dataclass
class _Run:
    """One prediction's model and inputs."""

    model: WindowModel
    scene: Scene | None
    streams: dict[str, Stream]
    seed: int
    exact_spatial: bool
    progress: bool
    timeline: list[Caption] = field(default_factory=list)
    room: SceneWindow | None = None

    def track(self, tracking: Tracking, start: float, modes: int) -> tuple[Stitcher, np.ndarray, Decoded]:
        """Decode from `start` to the end. Returns the rotations, the body, and the last window with its futures."""
        end = tracking.time[-1]
        count = int((end - start) * FPS + 1e-3) + 1
        ends = np.arange(count - 1, min(count - 2, PADDED_SPAN - HOP - 1), -HOP)[::-1] + PADDED_SPAN
        grid = end + np.arange(1 - count - PADDED_SPAN, 1) / FPS
        positions, rotations = tracking.sample(grid)
        frames = ends[:, None] + np.arange(1 - PADDED_SPAN, 1)
        seen = np.isfinite(positions[:, 0, 0])
        frames = frames[seen[frames].any(1)]
        stitcher, bodies, decoded = Stitcher(grid), [], Decoded()
        groups = np.split(
            frames, [*range(_WINDOWS_AT_ONCE, len(frames) - 1, _WINDOWS_AT_ONCE), len(frames) - 1]
        )
        quiet = None if self.progress and len(groups) > 2 else True
        for group in tqdm([group for group in groups if len(group)], "Tracking", unit="batch", disable=quiet):
            last, nows = bool(group[-1, -1] == frames[-1, -1]), grid[group[:, -1]]
            batch, rooms, angle = self.windows(positions[group], rotations[group], nows)
            decoded = self.decode(batch, rooms, modes * last)
            if decoded.past is None:
                raise KineLMError("This model has no past motion, so it cannot track. Use a Stage II model.")
            local = decoded.past.local.cpu().clone()
            local[:, :, 0] = yaw(angle.float())[:, None] @ local[:, :, 0]
            for window, quaternions in zip(group, to_quaternions(local), strict=True):
                stitcher.add(torch.from_numpy(window[seen[window]]), quaternions[seen[window]])
            bodies.append(decoded.past.offsets.cpu().numpy())
            if last and modes and rooms:
                self.room = rooms[-1]
            for now, text in zip(nows.tolist(), decoded.past_text or [], strict=False):
                since = max(now - SPAN / FPS, self.timeline[-1].end if self.timeline else start)
                self.timeline.append(Caption(float(since), now, text))
        return stitcher, np.median(np.concatenate(bodies), 0).astype(np.float64), decoded

    def windows(
        self, positions: np.ndarray, rotations: np.ndarray, nows: np.ndarray, observed: float = np.inf
    ) -> tuple[Batch, list[SceneWindow], torch.Tensor]:
        """A batch of windows, with their rooms and headings. Nothing after `observed` seconds is in it."""
        tracking, origin, angle = inputs.tracking_input(positions, rotations)
        batch, rooms = Batch({"tracking": tracking}), []
        for name, stream in self.streams.items():
            rows = [inputs.recent(stream, now) if now <= observed else None for now in nows]
            batch.inputs[name] = inputs.stream_input(rows, stream.values.shape[1])
        if self.scene is not None:
            heads = origin.numpy() + inputs.head_heights(tracking)
            rooms = [
                scene_window(self.scene, self.model.scene_view, head, facing, now, np.random.default_rng(0))
                for head, facing, now in zip(heads, angle.tolist(), nows.clip(max=observed), strict=True)
            ]
            batch.inputs["scene"] = inputs.scene_input(list(rooms))
            if self.exact_spatial:
                batch.values = inputs.spatial_values([room.spatial for room in rooms])
        return move_data_to_device(batch, self.model.device), rooms, angle

    def decode(self, batch: Batch, rooms: list[SceneWindow], modes: int) -> Decoded:
        obstacles: list[torch.Tensor | None] = [
            torch.from_numpy(room.obstacles).to(self.model.device) for room in rooms if modes
        ]
        return self.model.decode_windows(batch, [self.seed] * len(batch), modes, obstacles or None)

    def further(self, recent: Motion, observed: float) -> Motion:
        """The likeliest five seconds after a forecast, whose own head and wrists stand in for the trackers."""
        points = recent.three_points()
        positions, rotations = points.positions[None, -PADDED_SPAN:], points.rotations[None, -PADDED_SPAN:]
        batch, rooms, _ = self.windows(positions, rotations, recent.time[-1:], observed)
        return futures_of(recent, self.decode(batch, rooms, _ONWARD_MODES))[0]


@torch.inference_mode()
def predict(
    model: WindowModel,
    tracking: Tracking,
    scene: Scene | None = None,
    video: Video | None = None,
    modes: int = 3,
    seed: int = 0,
    at: float | None = None,
    horizon: float = SPAN / FPS,
    exact_spatial: bool = True,
    streams: dict[str, Stream] | None = None,
    progress: bool = False,
) -> Prediction:
    """The body for a whole recording, and futures from its end.

    Args:
        scene: In the same coordinates as the recording's file.
        video: Starts with the recording's first sample.
        modes: Number of futures.
        at: Forecast from this time on the recording's clock instead. Nothing later reaches the
            futures, or the body up to then.
        horizon: Seconds of future. Texts and probabilities are those of the first five.
        exact_spatial: Give the model Algorithm 1's own answer about the scene. Otherwise it generates one.
        streams: Inputs for a model's further encoders by slot name, on the recording's clock.
    """
    streams = dict(streams or {})
    check_request(
        model,
        tracking,
        [*streams, *["scene"] * (scene is not None), *["video"] * (video is not None)],
        modes,
        seed,
        at,
        horizon,
    )
    if scene is not None:
        tracking, scene = align(tracking, scene)
    observed = tracking if at is None else tracking.until(at)
    start, now = float(tracking.time[0]), float(observed.time[-1])
    if video is not None:
        features = video_features(video, model.image_model)
        streams["video"] = replace(features, time=features.time + start)
        if not len(inputs.recent(streams["video"], now)):
            raise KineLMError(
                f"The video lasts {features.time[-1]:.1f} s, but the forecast starts {now - start:.1f} s into "
                f"{tracking.name}. Give the video of this recording, or an earlier --at."
            )

    run = _Run(model, scene, streams, seed, exact_spatial, progress)
    stitcher, offsets, last = run.track(observed, start, modes)
    recent = stitcher.grid[-PADDED_SPAN:].clip(start)
    past = placed(observed, recent, stitcher.at(recent), offsets, model.reaches_trackers)
    further = partial(run.further, observed=now)
    futures = [carried_on(past, future, horizon, further) for future in futures_of(past, last)]
    rotations = stitcher.at(observed.time)
    if len(observed.time) < len(tracking.time):
        rotations = np.concatenate([rotations, _afterwards(run, tracking, len(rotations), rotations[-1])])
    return Prediction(
        motion=placed(tracking, tracking.time, rotations, offsets, model.reaches_trackers),
        futures=futures,
        probabilities=[] if last.probabilities is None else last.probabilities[0].tolist(),
        past_text=last.past_text[0] if last.past_text else None,
        future_text=last.future_text[0] if last.future_text else [],
        timeline=run.timeline,
        spatial=run.room.spatial if run.room and exact_spatial else (last.spatial or [None])[0],
        tracking=tracking,
        scene=scene,
        model=model.source,
        seed=seed,
    )


def _afterwards(run: _Run, tracking: Tracking, done: int, last: np.ndarray) -> np.ndarray:
    """Rotations of the samples after the first `done`, carrying on from `last` without a jump."""
    time = tracking.time[done - 1 :]
    if not np.isfinite(tracking.positions[done:, 0]).any():
        return np.repeat(last[None], len(time) - 1, 0)
    rotations = run.track(tracking, time[0], modes=0)[0].at(time)
    since = torch.from_numpy(time[time < time[0] + FADE] - time[0])
    first = from_quaternions(torch.from_numpy(rotations[: len(since)]))
    rotations[: len(since)] = to_quaternions(
        join(from_quaternions(torch.from_numpy(last)), first, since)
    ).numpy()
    return rotations[1:]
