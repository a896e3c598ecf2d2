"""One raw sequence as clips."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from kinelm.data.importers.nymeria.recording import (
    BODY,
    HEAD_FOLDER,
    SLAM,
    WRIST_FOLDERS,
    Recording,
    read_recording,
)
from kinelm.data.importers.nymeria.settings import SOURCE, Settings
from kinelm.data.importers.nymeria.storeys import storeys
from kinelm.data.importers.nymeria.surroundings import film, find_video, read_cloud
from kinelm.data.questions import with_questions
from kinelm.errors import KineLMError
from kinelm.io import aria
from kinelm.io.aria_images import read_rgb
from kinelm.io.nymeria.narration import KINDS, narration_files, read_narration
from kinelm.records import Caption, Clip, Motion, Stream, Tracking

#: Seconds between two rows of narration that count as a gap.
_GAP = 1.0
#: More rows than this share outside the body's time show that the narration is on another clock.
_ASTRAY = 0.1
#: Metres below and above its floor that a clip keeps of the scene.
_BELOW, _ABOVE = -1.5, 4.5


def read_sequence(folder: Path, settings: Settings, split: str, subject: str, notes: list[str]) -> list[Clip]:
    """A clip for each stay on a storey. `notes` gains what the user should know."""
    _check_files(folder, settings)
    recording = read_recording(folder, settings, notes)
    captions, scene, streams = [], None, {}
    with settings.optional("narration", notes):
        captions = _captions(folder, recording, settings, notes)
    with settings.optional("points", notes):
        scene = read_cloud(folder, recording, settings.max_points)
    if settings.features:
        with settings.optional("video", notes):
            scene, streams["video"] = film(folder, recording, scene, settings)
    scenes = [scene] if scene else []
    whole = Clip(
        folder.name,
        recording.motion,
        SOURCE,
        split,
        subject,
        recording.tracking,
        settings.weight,
        captions,
        scenes,
    )
    clips = []
    for number, (run, floor) in enumerate(storeys(whole.motion), 1):
        name = folder.name if number == 1 else f"{folder.name}-{number}"
        clip = _cut(replace(whole, name=name, streams=streams), recording.tracking, run, floor)
        if settings.questions and clip.scenes and clip.streams:
            video, start = read_rgb(find_video(folder))
            clip = with_questions(clip, video, recording.timecode(start), settings.questions)
        clips.append(clip)
    return clips


def _check_files(folder: Path, settings: Settings) -> None:
    """Refuse a partial download before any large file is read."""

    def require(*choices: Path) -> None:
        if not any((folder / choice).is_file() for choice in choices):
            raise KineLMError(f"{folder / choices[0]} is missing. Download it.")

    require(BODY)
    require(HEAD_FOLDER / SLAM / aria.TRAJECTORY)
    with settings.optional("wrists", []):
        for name in WRIST_FOLDERS:
            require(name / SLAM / aria.TRAJECTORY)
    with settings.optional("narration", []):
        require(*(Path("narration", KINDS[kind][0]) for kind in settings.narration))
    with settings.optional("points", []):
        require(*(HEAD_FOLDER / SLAM / name for name in aria.POINT_FILES))
    if settings.features:
        with settings.optional("video", []):
            find_video(folder)


def _captions(folder: Path, recording: Recording, settings: Settings, notes: list[str]) -> list[Caption]:
    """Narration on the timecode. Each row keeps its own span, so no window pairs rows across a gap."""
    captions, (first, last) = [], recording.body_span
    for kind, path in narration_files(folder, settings.narration).items():
        rows = [
            Caption(recording.timecode(c.start), recording.timecode(c.end), c.text)
            for c in read_narration(path, kind)
        ]
        inside = [row for row in rows if first <= (row.start + row.end) / 2 <= last]
        outside = f"{len(rows) - len(inside)} of {len(rows)} rows of {kind} narration fall outside the motion"
        if len(rows) - len(inside) > max(_ASTRAY * len(rows), 1):
            raise KineLMError(f"{path}: {outside}, so its times are not those of the head device.")
        if len(inside) < len(rows):
            notes.append(f"{outside}.")
        ends = np.maximum.accumulate([row.end for row in inside])
        if gaps := sum(row.start - end > _GAP for row, end in zip(inside[1:], ends, strict=False)):
            notes.append(f"gaps of over {_GAP:g} s in the {kind} narration: {gaps}.")
        captions += inside
    if not captions:
        raise KineLMError(f"{folder / 'narration'}: has no text during the motion.")
    return captions


def _cut(whole: Clip, tracking: Tracking, run: slice, floor: float) -> Clip:
    time, down = whole.motion.time[run], np.array([0, 0, floor])
    scenes = []
    for scene in whole.scenes:
        heights = scene.points[:, 2] - floor
        known = True if scene.seen_at is None else scene.seen_at <= time[-1]
        if (rows := (heights > _BELOW) & (heights < _ABOVE) & known).any():
            scenes.append(replace(scene.select(rows), points=scene.points[rows] - down))
    during = {name: (s.time >= time[0]) & (s.time <= time[-1]) for name, s in whole.streams.items()}
    return replace(
        whole,
        motion=Motion(time, whole.motion.root[run] - down, whole.motion.rotations[run], whole.motion.offsets),
        tracking=Tracking(time, tracking.positions[run] - down, tracking.rotations[run], name=whole.name),
        captions=[c for c in whole.captions if time[0] <= (c.start + c.end) / 2 <= time[-1]],
        scenes=scenes,
        streams={
            name: Stream(stream.time[during[name]], stream.values[during[name]])
            for name, stream in whole.streams.items()
            if during[name].any()
        },
    )
