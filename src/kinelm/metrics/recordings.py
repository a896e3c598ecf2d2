"""Scores prediction files against whole trials, with the metrics of `validate`."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path, PurePath

import numpy as np
import torch
from torch import Tensor

from kinelm.data import captions
from kinelm.data.corpus import Corpus, StoredClip
from kinelm.data.importers.labels import some
from kinelm.data.importers.sources import members
from kinelm.errors import KineLMError
from kinelm.geometry.rotations import from_quaternions
from kinelm.geometry.skeleton import COMMON, HEAD, JOINTS
from kinelm.geometry.timing import FPS, SPAN
from kinelm.io.bvh.parsing import parse_bvh
from kinelm.io.bvh.reading import interpret
from kinelm.metrics.intervals import Totals, totals_by_trial
from kinelm.metrics.motion_file import MotionFile, read_motion_file
from kinelm.metrics.report import Report
from kinelm.records import Caption, Motion
from kinelm.records.sampling import interpolate, neighbours
from kinelm.records.windows import Outputs, Truth

#: Seconds by which clocks may disagree, since files round their frame time.
_SLACK = 1e-2


@dataclass
class Trial:
    """What really happened: `joints` (T, 23, 3) are at the times of `motion`, in the library's frame."""

    name: str
    motion: Motion
    joints: np.ndarray
    captions: list[Caption] = field(default_factory=list)


@dataclass
class Scores:
    """The figures of some predictions, and how much of the truth they cover."""

    values: dict[str, float]
    totals: Totals
    trials: list[str]
    unpredicted: list[str]
    seconds: float
    seconds_tracked: float


def score_files(
    predictions: Path, truth: Path, report: Report, split: str | None = None, **options: object
) -> Scores:
    """Score one file, or a folder of `TRIAL.npz`, `TRIAL/motion.npz` or `TRIAL/ANY/motion.npz`.

    Args:
        truth: A corpus, a BVH file, or a folder or archive of BVH files.
        split: Of a corpus. None takes every clip.
        options: Those of `read_bvh_recording`.
    """
    files = _files(predictions)
    trial_of: list[str] = []
    asked = set(files)
    scores = Scores({}, {}, [], [], 0.0, 0.0)
    alone = predictions.is_file() and truth.suffix.lower() == ".bvh"
    report.reset()
    for name, read in _trials(truth, split, options):
        if name.lower() in asked and name.lower() not in files:
            raise KineLMError(f"{truth} has two trials called {name}. Score one data set at a time.")
        if not (paths := files.popitem()[1] if alone else files.pop(name.lower(), None)):
            scores.unpredicted.append(name)
            continue
        trial = read()
        scores.trials.append(name)
        scores.seconds += np.ptp(trial.motion.time).item() * len(paths)
        for file in map(read_motion_file, paths):
            for outputs, true in (*_past(file, trial), *_moment(file, trial)):
                report.update(outputs, replace(true, ids=true.ids + len(trial_of)))
                trial_of += [name] * len(true.ids)
                if outputs.past_joints is not None:
                    scores.seconds_tracked += max(int(true.past_mask.sum()) - 1, 0) / FPS
    if files:
        raise KineLMError(
            f"{truth} has no trial called {some(files)}{f' in {split}' if split else ''}. Name each prediction's "
            "file or folder after its trial."
        )
    return replace(scores, values=report.compute(), totals=totals_by_trial(report.metrics, trial_of))


def truth_of(past: Tensor | None = None, future: Tensor | None = None) -> Truth:
    """Windows numbered from zero, from (windows, frames, 23, 3) joints alone. Every frame counts as real."""
    count = len(next(joints for joints in (past, future) if joints is not None))
    past, future = (torch.zeros(count, SPAN, JOINTS, 3) if j is None else j.float() for j in (past, future))
    masks = [torch.ones(joints.shape[:2], dtype=torch.bool) for joints in (past, future)]
    rest, nothing = torch.eye(3).expand(*past.shape[:3], 3, 3), [None] * count
    return Truth(
        torch.arange(count),
        past,
        rest,
        masks[0],
        future,
        masks[1],
        [[]] * count,
        [[]] * count,
        [*nothing],
        [*nothing],
    )


def _files(place: Path) -> dict[str, list[Path]]:
    if not place.exists():
        raise KineLMError(f"{place}: no such file or folder.")
    found = defaultdict(list)
    for path in sorted(place.rglob("*.npz")) if place.is_dir() else [place]:
        parts = path.relative_to(place).parts if place.is_dir() else (path.name,)
        if not any(part.startswith(".") for part in parts):
            name = path.resolve().parent.name if parts == ("motion.npz",) else parts[0].removesuffix(".npz")
            found[name.lower()].append(path)
    if not found:
        raise KineLMError(f"{place} holds no .npz file.")
    return dict(found)


def _trials(truth: Path, split: str | None, options: dict) -> Iterator[tuple[str, Callable[[], Trial]]]:
    """Each trial's name, and a function that reads it."""
    is_corpus = (truth / "corpus.json").exists()
    if unused := [*options] if is_corpus else ["split"] * bool(split):
        raise KineLMError(f"--{unused[0].replace('_', '-')} does not apply to {truth}.")
    if is_corpus:
        for clip in Corpus(truth).clips(split):
            yield clip.name, partial(_stored, clip)
    else:
        for place, read in members(truth, (".bvh",)):
            yield place.stem, partial(_recorded, place, read, options)


def _stored(clip: StoredClip) -> Trial:
    motion = clip.read().motion
    return Trial(clip.name, motion, motion.joints, clip.captions)


def _recorded(place: PurePath, read: Callable[[], bytes], options: dict) -> Trial:
    recording = interpret(parse_bvh(read(), str(place)), **options)
    joints = recording.motion.joints.copy()
    joints[:, COMMON] = recording.joints
    return Trial(place.stem, recording.motion, joints)


def _past(file: MotionFile, trial: Trial) -> Iterator[tuple[Outputs, Truth]]:
    """The time that both cover, as windows of five seconds counted back from its end."""
    if file.time is None or file.joints is None:
        return
    clock, frame = trial.motion.time, trial.motion.frame
    start, end = max(file.time[0], clock[0]), min(file.time[-1], clock[-1])
    if end <= start:
        raise KineLMError(_apart(file.path, "time", file.time, trial))
    count = int((end - start + _SLACK) * FPS) + 1
    time = end + np.arange(1 - count - -count % SPAN, 1) / FPS
    windows = (len(time) // SPAN, SPAN)
    outputs = Outputs(past_joints=_at(file.time, frame.to_library(file.joints), time).unflatten(0, windows))
    truth = truth_of(_at(clock, trial.joints, time).unflatten(0, windows))
    truth.past_mask = torch.from_numpy(time >= start - _SLACK).view(windows)
    if file.rotations is not None:
        own = file.rotations @ frame.rotations_from_library(np.eye(4)).T
        outputs.past_rotations, truth.past_rotations = (
            from_quaternions(torch.from_numpy(interpolate(known, time, known, values)[1]).float()).unflatten(
                0, windows
            )
            for known, values in ((file.time, own), (clock, trial.motion.rotations))
        )
    assert outputs.past_joints is not None
    if (
        miss := (outputs.past_joints - truth.past_joints)[:, :, HEAD].norm(dim=-1)[truth.past_mask].median()
    ) > 0.5:
        warnings.warn(
            f"{file.path}: the head is usually {miss:.1f} m from the true one. Check the axes and the clock.",
            stacklevel=2,
        )
    yield outputs, truth


def _moment(file: MotionFile, trial: Trial) -> Iterator[tuple[Outputs, Truth]]:
    """The forecast, and the texts about the five seconds before and after its start."""
    clock, ahead, futures = trial.motion.time, file.future_time, file.future_joints
    if ahead is None or futures is None:
        assert file.time is not None
        now = reach = file.time[-1]
    else:
        now, reach = 2 * ahead[0] - ahead[1], min(ahead[-1], clock[-1])
    time = now + np.arange(1, SPAN + 1) / FPS
    outputs = Outputs(
        past_text=None if file.past_text is None else [file.past_text],
        future_text=None if file.future_text is None else [file.future_text],
    )
    truth = truth_of(*(_at(clock, trial.joints, part)[None] for part in (time - SPAN / FPS, time)))
    truth.past_mask = torch.from_numpy(time - SPAN / FPS >= clock[0] - _SLACK)[None]
    truth.future_mask = torch.from_numpy(time <= reach + _SLACK)[None]
    if ahead is not None and futures is not None:
        if not clock[0] - _SLACK <= now <= clock[-1] + 1 / FPS:
            raise KineLMError(_apart(file.path, "future_time", ahead, trial))
        modes = trial.motion.frame.to_library(futures)
        outputs.future_joints = torch.stack([_at(ahead, mode, time) for mode in modes])[None]
    spans = (max(now - SPAN / FPS, clock[0]), now), (now, min(now + SPAN / FPS, clock[-1]))
    truth.past_text, truth.future_text = ([list(fits)] for fits in captions.assign(trial.captions, *spans))
    yield outputs, truth


def _at(known: np.ndarray, values: np.ndarray, wanted: np.ndarray) -> Tensor:
    """(time, 23, 3) joints at other times."""
    before, after, weight = neighbours(known, wanted)
    return torch.from_numpy(values[before] + (values[after] - values[before]) * weight[:, None, None]).float()


def _apart(path: Path, name: str, time: np.ndarray, trial: Trial) -> str:
    start, end = trial.motion.time[[0, -1]]
    return (
        f"{path}: `{name}` runs from {time[0]:.2f} to {time[-1]:.2f}, and {trial.name} from {start:.2f} to "
        f"{end:.2f} s. Give seconds on the trial's clock."
    )
