"""Cuts windows out of stored clips, and joins them into batches."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kinelm.data import augmentation, captions, corpus, inputs, posture
from kinelm.data.augmentation import Augmentation
from kinelm.data.corpus import StoredClip
from kinelm.data.scenes import SceneView, SceneWindow, scene_window
from kinelm.geometry import kinematics, pose_features
from kinelm.geometry.rotations import from_quaternions, to_quaternions, turn, yaw
from kinelm.geometry.skeleton import TRACKED
from kinelm.geometry.timing import FPS, PADDED_SPAN, SPAN
from kinelm.records import Question, Scene
from kinelm.records.windows import Batch, Truth

_PAST, _FUTURE = slice(0, PADDED_SPAN), slice(PADDED_SPAN, None)
_PAST_CROPPED, _FUTURE_CROPPED = (
    slice(PADDED_SPAN - SPAN, PADDED_SPAN),
    slice(PADDED_SPAN, PADDED_SPAN + SPAN),
)
#: Seconds between a window's end and the frame that a question was asked about.
_QUESTION_AGE = SPAN / FPS


@dataclass
class Window:
    """104 frames of a clip at 10 fps, in its world. The 52nd is at `now`, and is the last one tracked."""

    id: int
    now: float
    real: np.ndarray
    root: np.ndarray
    rotations: np.ndarray
    offsets: np.ndarray
    point_positions: np.ndarray
    point_rotations: np.ndarray
    texts: list[list[str]]
    taught: list[str | None]
    question: Question | None
    scene: Scene | None
    streams: dict[str, np.ndarray]
    mirror: bool
    scale: float
    stretch: np.ndarray
    habits: np.ndarray | None
    other_arms: bool
    rig: str
    performer: str
    rng: np.random.Generator


def cut(
    clip: StoredClip, now: float, number: int, vary: Augmentation, scenes: bool, streams: list[str], seed: Any
) -> Window:
    """The window of a clip whose past ends `now`. All its randomness follows from `seed`."""
    rng = np.random.default_rng(seed)
    speed, scale = 1 + rng.uniform(-1, 1, 2) * (vary.speed, vary.scale)
    time = now + np.arange(1 - PADDED_SPAN, PADDED_SPAN + 1) * speed / FPS
    place = np.clip(time * corpus.RATE, 0, clip.frame_count - 1).round(4)
    real = (time > -1e-6) & (time < clip.duration + 1e-6)
    frames = _interpolated(clip.frames(), place)
    root, rotations = frames[:, corpus.ROOT] * scale, frames[:, corpus.ROTATIONS].reshape(len(time), -1, 4)
    tracked = np.where(real[_PAST, None], frames[_PAST], np.nan)
    points = (
        tracked[:, corpus.POINT_POSITIONS].reshape(-1, 3, 3) * scale,
        tracked[:, corpus.POINT_ROTATIONS].reshape(-1, 3, 4),
    )
    reach = SPAN / FPS * speed
    fits = captions.assign(clip.captions, (max(now - reach, 0), now), (now, min(now + reach, clip.duration)))

    scene, question = None, None
    if scenes and clip.scenes and rng.random() >= vary.drop_inputs:
        index = int(rng.integers(len(clip.scenes)))
        scene = clip.scene(index)
        asked = [
            q
            for q in clip.questions
            if q.scene == index and (q.time is None or 0 <= now - q.time < _QUESTION_AGE)
        ]
        question = asked[rng.integers(len(asked))] if asked else None
    kept = [name for name in streams if name in clip.streams and rng.random() >= vary.drop_inputs]

    offsets = clip.offsets * scale
    mirror = rng.random() < vary.mirror and not kept and (scene is None or scene.features is None)
    if mirror:
        root, rotations, offsets = augmentation.mirror_body(root, rotations, offsets)
        points = augmentation.mirror_trackers(*points)
        fits = tuple({captions.mirrored(text): fit for text, fit in side.items()} for side in fits)  # type: ignore[assignment]
        question = question and Question(
            captions.mirrored(question.question), captions.mirrored(question.answer)
        )
    if rng.random() < vary.device_error:
        points = augmentation.add_device_error(*points, rng)
    if rng.random() < vary.drop_trackers:
        augmentation.drop_trackers(*points, rng)
    texts, taught = [list(side) for side in fits], [_taught(side, vary.drop_captions, rng) for side in fits]
    recent = {name: inputs.recent(clip.stream(name), now) for name in kept}
    return Window(
        number,
        now,
        real,
        root,
        rotations,
        offsets,
        *points,
        texts,
        taught,
        question,
        scene,
        recent,
        mirror,
        scale,
        augmentation.stretches(vary.proportions, rng) if vary.proportions else np.ones((len(offsets), 1)),
        posture.habits(vary.posture, len(time), rng) if vary.posture else None,
        vary.other_arms > 0 and rng.random() < vary.other_arms,
        f"{clip.source}/{clip.variant}",
        f"{clip.source}/{clip.subject}" + "/mirrored" * mirror,
        rng,
    )


def collate(windows: list[Window], view: SceneView | None, stream_widths: dict[str, int]) -> Batch:
    """Windows as one batch, each in its own frame."""

    def stacked(name: str) -> np.ndarray:
        return np.stack([getattr(window, name) for window in windows], dtype=np.float32)

    captured = local = from_quaternions(torch.from_numpy(stacked("rotations")))
    real, build = torch.from_numpy(stacked("real")).bool(), torch.from_numpy(stacked("offsets"))
    if (wanted := torch.from_numpy(stacked("other_arms")).bool()).any():
        local = posture.with_other_arms(local, wanted, real[:, _PAST])
    if windows[0].habits is not None:
        local = posture.with_habits(local, torch.from_numpy(stacked("habits")))
    world, offsets = kinematics.to_world(local), build * torch.from_numpy(stacked("stretch"))
    body = kinematics.positions(world, offsets[:, None])
    points = stacked("point_positions"), stacked("point_rotations")
    if local is not captured or not offsets.equal(build):
        points = _carried(*points, kinematics.to_world(captured[:, _PAST]), build, world, body)
    tracking, origin, angle = inputs.tracking_input(*points)
    root = turn(torch.from_numpy(stacked("root")) - origin[:, None], -angle[:, None])
    local[:, :, 0] = yaw(-angle[:, None]) @ local[:, :, 0]
    joints = root[:, :, None] + turn(body, -angle[:, None, None])
    features = pose_features.encode(root, local)

    given = {"tracking": tracking}
    for name, width in stream_widths.items():
        given[name] = inputs.stream_input([window.streams.get(name) for window in windows], width)
    rooms: list[SceneWindow | None] = [None] * len(windows)
    if view is not None:
        heads = origin.numpy() + inputs.head_heights(tracking)
        rooms = [_room(w, view, *pose) for w, *pose in zip(windows, heads, angle.numpy(), strict=True)]
        given["scene"] = inputs.scene_input(rooms)
    spatial = [None if room is None else room.spatial for room in rooms]

    values: dict[str, Any] = inputs.spatial_values(spatial)
    for side, (name, span) in enumerate((("past", _PAST), ("future", _FUTURE))):
        values[f"{name}_motion"] = {"features": features[:, span], "mask": real[:, span]}
        values[f"{name}_text"] = [window.taught[side] for window in windows]
    values["question"] = [window.question and window.question.question for window in windows]
    values["answer"] = [window.question and window.question.answer for window in windows]
    truth = Truth(
        ids=torch.tensor([window.id for window in windows]),
        past_joints=joints[:, _PAST_CROPPED],
        past_rotations=local[:, _PAST_CROPPED],
        past_mask=real[:, _PAST_CROPPED],
        future_joints=joints[:, _FUTURE_CROPPED],
        future_mask=real[:, _FUTURE_CROPPED],
        past_text=[window.texts[0] for window in windows],
        future_text=[window.texts[1] for window in windows],
        spatial=spatial,
        obstacles=[None if room is None else torch.from_numpy(room.obstacles) for room in rooms],
    )
    rigs, performers = [window.rig for window in windows], [window.performer for window in windows]
    return Batch(given, values, truth, offsets, rigs=rigs, performers=performers)


def _carried(
    positions: np.ndarray, rotations: np.ndarray, captured: Tensor, build: Tensor, world: Tensor, body: Tensor
) -> tuple[np.ndarray, np.ndarray]:
    """Trackers on the `captured` segments of a `build`, moved to the `world` segments and joints of a `body`."""
    moved = body[:, _PAST] - kinematics.positions(captured, build[:, None])
    change = world[:, _PAST, TRACKED] @ captured[:, :, TRACKED].mT
    turned = to_quaternions(change @ from_quaternions(torch.from_numpy(rotations)))
    return positions + moved[:, :, TRACKED].numpy(), turned.numpy()


def _taught(fits: captions.Fits, strictness: float, rng: np.random.Generator) -> str | None:
    if not fits:
        return None
    text = list(fits)[rng.integers(len(fits))]
    return text if rng.random() >= strictness * (1 - fits[text]) else None


def _room(window: Window, view: SceneView, head: np.ndarray, angle: float) -> SceneWindow | None:
    if window.scene is None:
        return None
    side = -1 if window.mirror else 1
    head = head * (1, side, 1) / window.scale
    return scene_window(
        window.scene,
        view,
        head,
        side * angle,
        window.now,
        window.rng,
        mirror=window.mirror,
        scale=window.scale,
    )


def _interpolated(frames: np.ndarray, place: np.ndarray) -> np.ndarray:
    """Stored rows at fractional indices. Quaternions are left for their reader to normalise."""
    before, after = frames[np.floor(place).astype(int)], frames[np.ceil(place).astype(int)]
    for columns in (corpus.ROTATIONS, corpus.POINT_ROTATIONS):
        start, end = (rows[:, columns].reshape(len(place), -1, 4) for rows in (before, after))
        after[:, columns] = np.where((start * end).sum(-1, keepdims=True) < 0, -end, end).reshape(
            len(place), -1
        )
    return before + (after - before) * (place % 1).astype(np.float32)[:, None]
