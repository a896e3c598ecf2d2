"""A stream: samples and frames go in, and bodies and forecasts come out."""

import math
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from kinelm import saving
from kinelm.data.alignment import align
from kinelm.errors import KineLMError
from kinelm.geometry.skeleton import JOINTS
from kinelm.geometry.timing import FPS
from kinelm.inference.checks import SHORTEST, check_input, check_sampling
from kinelm.inference.live import room
from kinelm.inference.live.body import Tracker
from kinelm.inference.live.devices import NAME, BadInput, Devices, numbers
from kinelm.inference.live.forecasts import Forecast, Forecaster
from kinelm.inference.live.history import History
from kinelm.inference.live.worker import Worker
from kinelm.records import Scene, Tracking
from kinelm.records.frame import Frame
from kinelm.records.tracking import POINTS

#: Samples kept, at most, between two runs of the network, so that memory does not grow with the input's rate.
_SLOTS = 12
#: Samples and windows that are worked on at once.
_SAMPLES_AT_ONCE, _WINDOWS_AT_ONCE = 512, 16


@dataclass(frozen=True, eq=False)
class LiveBody:
    """The body at one sample or, with a leading axis, at several. NaN until the head is first tracked.

    Attributes:
        time: Seconds on the input's clock.
        joints: (23, 3) metres in the input's own axes.
        rotations: (23, 4) parent-relative quaternions, xyzw, in those axes.
        offsets: (23, 3) each joint's place in its parent's segment.
        tracked: (3,) whether head, left wrist and right wrist were measured.
    """

    time: np.ndarray
    joints: np.ndarray
    rotations: np.ndarray
    offsets: np.ndarray
    tracked: np.ndarray


class LiveStream:
    """Tracks one wearer. Give it samples from one thread, and close it or use it in a `with` block.

    Args:
        scene: A scan made beforehand, in the samples' coordinates. Frames add to it.
        every: Seconds on the input's clock between forecasts. Zero turns them off.
        on_forecast: Called on the background thread with each forecast's motion, and again with its texts.
        pose_rate: Runs of the body's network per second of input.
        convention, hands, floor: As for `read_tracking`.
        time_unit, length_unit: Of the input. Lengths default to the convention's own unit.
        check: Warn if the first two seconds contradict the convention or the units.

    Attributes:
        forecast: The newest, or None.
        frame: How the input's world relates to the library's, once the head has been tracked.
        time: Of the newest sample, in seconds.
    """

    def __init__(
        self,
        model: Any,
        *,
        scene: Scene | None = None,
        modes: int = 3,
        seed: int = 0,
        every: float = 1.0,
        on_forecast: Callable[[Forecast], None] | None = None,
        pose_rate: float = 15.0,
        convention: str = "native",
        hands: str | None = None,
        floor: float | None = None,
        time_unit: str = "s",
        length_unit: str | None = None,
        check: bool = True,
    ) -> None:
        check_sampling(modes, seed)
        if not (0 <= every < math.inf and 1 <= pose_rate <= 240):
            raise KineLMError("--every must be zero or more seconds, and --pose-rate from 1 to 240 a second.")
        self.devices = Devices(convention, hands, time_unit, length_unit, floor, check)
        self._model, self._scan, self._every, self._pose_rate = model, scene, every, pose_rate
        check_input(model, "tracking")
        if scene is not None:
            check_input(model, "scene")
        self._network, self._on_forecast = _body_network(model.eval()), on_forecast
        self._forecaster = Forecaster(model, modes, seed, self._publish)
        self._worker, self._closed = Worker({"forecast": 1, "frame": 32}), False
        self._seen = np.empty((0, 3))
        self.forecast: Forecast | None = None
        self.frame: Frame | None = None
        self.restart()

    def restart(self) -> None:
        """Forget the motion and the body's size, for a new clock or wearer. The floor and the scene stay."""
        self._history, self._tracker = History(), Tracker(self._network)
        self._start: float | None = None
        self._wearer: np.ndarray | None = None
        self.time, self._slot, self._forecasts = -math.inf, -1.0, 0.0

    def push(
        self,
        time: float,
        head: ArrayLike | None,
        left: ArrayLike | None = None,
        right: ArrayLike | None = None,
    ) -> LiveBody:
        """The body at one sample. A point is x, y, z, qx, qy, qz, qw, only the first three, or None if lost."""
        poses = np.full((1, 3, 7), np.nan)
        for pose, name, given in zip(poses[0], POINTS, (head, left, right), strict=True):
            if given is not None:
                if (values := numbers(given, name)).shape not in ((3,), (7,)):
                    raise BadInput(f"`{name}` must be x, y, z or x, y, z, qx, qy, qz, qw.")
                pose[: len(values)] = values
        bodies = self.extend([time], poses[..., :3], poses[..., 3:])
        return LiveBody(*(array[0] for array in vars(bodies).values()))

    def extend(self, time: ArrayLike, positions: ArrayLike, rotations: ArrayLike) -> LiveBody:
        """What `push` gives for each of (n,) times, (n, 3, 3) positions and (n, 3, 4) quaternions, but faster.

        NaN means "not tracked". If any sample raises `BadInput`, none is taken.
        """
        self._require_open()
        given = numbers(time, "time"), numbers(positions, "positions"), numbers(rotations, "rotations")
        count = given[0].size
        if [array.shape for array in given] != [(count,), (count, 3, 3), (count, 3, 4)]:
            raise BadInput("Samples need (n,) times, (n, 3, 3) positions and (n, 3, 4) rotations.")
        checked = self.devices.checked(*given)
        time, before = checked.time, np.concatenate([[self.time], checked.time[:-1]])
        if (late := time <= before).any():
            raise BadInput(f"Time does not advance, from {before[late][0]:.15g} s to {time[late][0]:.15g} s.")
        poses = self.devices.to_joints(checked)
        headed = np.isfinite(poses[:, 0, 0])
        tracked = np.isfinite(poses[..., 0]) & headed[:, None]
        joints, turns, offsets = (np.full((count, JOINTS, size), np.nan) for size in (3, 4, 3))
        first = 0
        if self._start is None:
            first = int(headed.argmax()) if headed.any() else count
            if first < count:
                self.frame, self._start = self.frame or self._settle(poses[first : first + 1]), time[first]
        while first < count:
            reach = np.searchsorted(time, time[first] + _WINDOWS_AT_ONCE / self._pose_rate)
            part = slice(first, min(first + _SAMPLES_AT_ONCE, int(reach)))
            joints[part], turns[part], offsets[part] = self._track(time[part], poses[part])
            first = part.stop
        self.time = float(time[-1]) if count else self.time
        return LiveBody(time, joints, turns, offsets, tracked)

    def add_frame(
        self,
        camera: ArrayLike | None = None,
        *,
        points: ArrayLike | None = None,
        depth: ArrayLike | None = None,
        intrinsics: ArrayLike | None = None,
    ) -> None:
        """Grow the scene, in the background, by a frame taken at about the newest sample.

        Args:
            camera: x, y, z, qx, qy, qz, qw. It looks along the convention's forward axis.
            points: (n, 3) in the camera's axes or, without a camera, in the world.
            depth: (height, width) distances along the camera's forward axis. Zero or NaN is unknown.
            intrinsics: fx, fy, cx, cy in pixels of `depth`.
        """
        self._require_open()
        check_input(self._model, "scene", BadInput)
        view = room.view_of(self.devices, camera, points, depth, intrinsics)
        self._worker.submit("frame", partial(self._grow, view, self._wearer))

    def scene(self) -> Scene | None:
        """The scan and what frames have added so far, in the library's frame."""
        seen = self._seen
        if self.frame is None or (self._scan is None and not len(seen)):
            return None
        if self._scan is None:
            return Scene(seen - (0, 0, self.frame.floor))
        return (
            Scene(np.concatenate([self._scan.points, seen - (0, 0, self.frame.floor)]))
            if len(seen)
            else self._scan
        )

    @property
    def counts(self) -> Mapping[str, Mapping[str, int]]:
        """For "forecast" and "frame", how many are "done", were "dropped" and have "failed"."""
        return self._worker.counts

    def wait(self) -> Forecast | None:
        """The newest forecast, once the background has caught up."""
        self._worker.wait()
        return self.forecast

    def close(self, finish: bool = True) -> None:
        """End the background thread. Without `finish`, work that has not begun is dropped."""
        self._closed = True
        self._worker.close(finish)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.close(finish=kind is None)

    def _track(self, time: np.ndarray, poses: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Joints, rotations and offsets in the input's axes. Only the input's clock decides what runs when."""
        assert self.frame is not None and self._start is not None
        frame, clock = self.frame, time - self._start
        poses[..., 2] -= frame.floor
        headed = np.flatnonzero(np.isfinite(poses[:, 0, 0]))
        slots = np.concatenate([[self._slot], np.rint(clock[headed] * self._pose_rate * _SLOTS)])
        self._slot, runs = slots[-1], slots // _SLOTS
        kept, ticks = headed[slots[1:] > slots[:-1]], headed[runs[1:] > runs[:-1]]
        self._history.add(clock[kept], poses[kept])
        windows = self._history.windows(clock[ticks]) if len(ticks) else None
        joints, rotations, offsets = self._tracker(clock, poses, ticks, windows)
        self._wearer = joints[-1] + (0, 0, frame.floor)
        for row, tick in enumerate(ticks if self._every else ()):
            assert windows is not None
            due, window = (
                (clock[tick] + 1e-3) // self._every,
                [array[row : row + 1].copy() for array in windows],
            )
            if due > self._forecasts and np.isfinite(window[0][0, :, 0, 0]).sum() > SHORTEST * FPS:
                self._forecasts = due
                self._worker.submit("forecast", partial(self._forecast, float(time[tick]), *window))
        return frame.from_library(joints), frame.rotations_from_library(rotations), offsets @ frame.axes

    def _settle(self, first: np.ndarray) -> Frame:
        """Fix the floor, and bring the scan onto it, from the first sample with a head."""
        frame = self.devices.frame(first)
        if self._scan is None:
            return frame
        wearer = Tracking(np.zeros(1), first[..., :3] - (0, 0, frame.floor), first[..., 3:], frame, NAME)
        wearer, self._scan = align(wearer, self._scan)
        return wearer.frame

    def _forecast(self, now: float, positions: np.ndarray, rotations: np.ndarray) -> None:
        assert self.frame is not None
        self._forecaster(now, positions, rotations, self.scene(), self.frame)

    def _publish(self, forecast: Forecast) -> None:
        self.forecast = forecast
        if self._on_forecast is not None:
            self._on_forecast(forecast)

    def _grow(self, view: room.View, wearer: np.ndarray | None) -> None:
        self._seen = room.grown(self._seen, view, wearer)

    def _require_open(self) -> None:
        if self._closed:
            raise KineLMError("This stream is closed. Open another with model.stream().")


def stream(model: Any, **options: Any) -> LiveStream:
    """Start live tracking with a model, which is put in evaluation mode. `LiveStream` lists the options."""
    return LiveStream(model, **options)


def _body_network(model: Any) -> Any:
    if model.body_network is not None:
        return model.body_network
    warnings.warn(
        f"The model ({model.source}) has no refiner, so the bundled one gives the live body.", stacklevel=4
    )
    return _body_network(saving.load())
