"""Refuses a prediction that could only be wrong."""

import warnings

import numpy as np

from kinelm.errors import KineLMError
from kinelm.geometry.timing import FPS, SPAN
from kinelm.inference.decoded import WindowModel
from kinelm.records import Tracking
from kinelm.records.tracking import LONGEST_BRIDGE, LONGEST_SPACING

#: Seconds of tracking that a prediction needs.
SHORTEST = 0.5
MOST_MODES = 64
#: Seconds.
LONGEST_HORIZON = 60


def check_request(
    model: WindowModel,
    tracking: Tracking,
    given: list[str],
    modes: int,
    seed: int,
    at: float | None,
    horizon: float,
) -> None:
    if not isinstance(tracking, Tracking):
        raise KineLMError(
            f"predict takes a Tracking from kinelm.read_tracking, not a {type(tracking).__name__}."
        )
    for name in ["tracking", *given]:
        check_input(model, name)
    check_sampling(modes, seed)
    if not 1 / FPS <= horizon <= LONGEST_HORIZON:
        raise KineLMError(f"--horizon must be from {1 / FPS} to {LONGEST_HORIZON} seconds, not {horizon}.")
    start, end = tracking.time[[0, -1]]
    if end - start < SHORTEST - 1e-6:
        raise KineLMError(f"{tracking.name} lasts {end - start:.2f} s. At least {SHORTEST} s is needed.")
    if at is not None and not start + SHORTEST <= at <= end + 1 / FPS:
        raise KineLMError(
            f"--at {at} is outside {tracking.name}. Give a time on its clock, from {start + SHORTEST:.2f} to {end:.2f}."
        )
    if tracking.spacing > LONGEST_SPACING:
        raise KineLMError(
            f"{tracking.name} has a sample every {tracking.spacing:.3g} s, and at most {LONGEST_SPACING} s can be "
            "bridged. If its times are not seconds, give --time-unit."
        )
    _check_head(tracking, end if at is None else at)


def check_input(model: WindowModel, name: str, error: type[KineLMError] = KineLMError) -> None:
    if name not in model.input_names:
        raise error(
            f"The model ({model.source}) has no encoder for {name}; it reads {' and '.join(model.input_names)}. "
            "Leave that input out, or give a --model that was trained with it."
        )


def check_sampling(modes: int, seed: int) -> None:
    if not 1 <= modes <= MOST_MODES or seed < 0:
        raise KineLMError(f"--modes must be from 1 to {MOST_MODES}, and --seed must not be negative.")


def _check_head(tracking: Tracking, now: float) -> None:
    """A forecast starts where the head was last seen, so that must be at about `now`."""
    seen = tracking.time[np.isfinite(tracking.positions[:, 0]).all(-1)]
    before = seen[seen <= now + 1e-6]
    if len(before) < 2 or before[-1] - before[0] < SHORTEST - 1e-6:
        raise KineLMError(
            f"{tracking.name}: the head is first tracked at {seen[0]:.2f} s, and a forecast from {now:.2f} s "
            f"needs {SHORTEST} s of it. Choose a later time with --at."
        )
    if now - before[-1] <= max(LONGEST_BRIDGE, tracking.spacing):
        return
    lost = f"{tracking.name}: the head is not tracked from {before[-1]:.2f} s to {now:.2f} s"
    remedy = f"To forecast from where it was last seen, give --at {before[-1]:.2f}."
    has_rows = now - tracking.time[tracking.time <= now + 1e-6][-1] <= max(LONGEST_BRIDGE, tracking.spacing)
    if not has_rows or now - before[-1] > SPAN / FPS - 1:
        raise KineLMError(f"{lost}. {remedy}")
    warnings.warn(f"{lost}, so the futures start from a body at rest there. {remedy}", stacklevel=4)
