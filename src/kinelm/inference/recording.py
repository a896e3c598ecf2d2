"""Runs a model over a recording of any length, window by window."""

from dataclasses import dataclass, field, replace

import numpy as np
import torch
from tqdm import tqdm

from kinelm.data import inputs
from kinelm.data.alignment import align
from kinelm.data.image_features import video_features
from kinelm.errors import KineLMError
from kinelm.geometry.placement import FADE, join
from kinelm.geometry.rotations import from_quaternions, to_quaternions, yaw
from kinelm.geometry.timing import FPS, PADDED_SPAN, SPAN
from kinelm.inference.checks import check_request
from kinelm.inference.decoded import Decoded, WindowModel
from kinelm.inference.futures import forecast
from kinelm.inference.prediction import Prediction
from kinelm.inference.stitching import Stitcher, placed
from kinelm.inference.windowing import Windowing
from kinelm.records import Caption, Scene, Spatial, Stream, Tracking, Video

#: Frames between the ends of windows. The other twelve of each overlap the window before.
HOP = 40
#: Windows decoded at once are limited so that their caches stay small, whatever the model.
_WINDOWS_AT_ONCE = 32


@dataclass
class _Run:
    """One prediction, and what it has gathered so far."""

    windowing: Windowing
    progress: bool
    timeline: list[Caption] = field(default_factory=list)
    #: Algorithm 1's answer where the futures start.
    spatial: Spatial | None = None

    def track(self, tracking: Tracking, start: float, modes: int) -> tuple[Stitcher, np.ndarray, Decoded]:
        """Decode from `start` to the end. Returns the rotations, the body, and the last window with its futures."""
        end = tracking.time[-1]
        count = int((end - start) * FPS + 1e-3) + 1
        ends = np.arange(count - 1, min(count - 2, PADDED_SPAN - HOP - 1), -HOP)[::-1]
        # A first window of a second or two would judge the body and its motion from too little.
        ends = ends.clip(min(count, PADDED_SPAN) - 1) + PADDED_SPAN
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
            windows = self.windowing.cut(positions[group], rotations[group], nows)
            decoded = self.windowing.decode(windows, modes * last)
            if decoded.past is None:
                raise KineLMError("This model has no past motion, so it cannot track. Use a Stage II model.")
            local = decoded.past.local.cpu().clone()
            local[:, :, 0] = yaw(windows.angle.float())[:, None] @ local[:, :, 0]
            for window, quaternions in zip(group, to_quaternions(local), strict=True):
                stitcher.add(torch.from_numpy(window[seen[window]]), quaternions[seen[window]])
            bodies.append(decoded.past.offsets.cpu().numpy())
            if last and modes and windows.rooms and self.windowing.exact_spatial:
                self.spatial = windows.rooms[-1].spatial
            for now, text in zip(nows.tolist(), decoded.past_text or [], strict=False):
                since = max(now - PADDED_SPAN / FPS, self.timeline[-1].end if self.timeline else start)
                self.timeline.append(Caption(float(since), now, text))
        return stitcher, np.median(np.concatenate(bodies), 0).astype(np.float64), decoded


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
    observed = tracking if at is None else tracking.until(at)
    if scene is not None:
        # The floor is the one under the path so far. A later path may lead to another.
        observed, scene = align(observed, scene)
        floor = observed.frame.floor - tracking.frame.floor
        tracking = replace(tracking, positions=tracking.positions - (0, 0, floor), frame=observed.frame)
    start, now = float(tracking.time[0]), float(observed.time[-1])
    if video is not None:
        features = video_features(video, model.image_model)
        streams["video"] = replace(features, time=features.time + start)
        if not len(inputs.recent(streams["video"], now)):
            raise KineLMError(
                f"The video lasts {features.time[-1]:.1f} s, but the forecast starts {now - start:.1f} s into "
                f"{tracking.name}. Give the video of this recording, or an earlier --at."
            )

    run = _Run(Windowing(model, seed, scene, streams, exact_spatial), progress)
    stitcher, offsets, last = run.track(observed, start, modes)
    recent = stitcher.grid[-PADDED_SPAN:].clip(start)
    past = placed(observed, recent, stitcher.at(recent), offsets, model.reaches_trackers)
    futures = forecast(run.windowing, past, last, horizon)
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
        spatial=run.spatial or (last.spatial or [None])[0],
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
