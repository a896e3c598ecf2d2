"""Gives every clip of a corpus its rooms."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from kinelm.data.corpus import Corpus, StoredClip
from kinelm.data.rooms.layout import furnish
from kinelm.data.rooms.questions import questions_about
from kinelm.data.rooms.room import Room
from kinelm.errors import KineLMError
from kinelm.records import Clip, Scene


def room_of(clip: Clip | StoredClip, index: int = 0, seed: int = 0) -> Room:
    """The room behind scene `index` of a clip that `furnish_corpus` furnished with this seed."""
    motion = (clip.read() if isinstance(clip, StoredClip) else clip).motion
    return furnish(motion, _generator(clip, index, seed, "layout"))


def furnish_corpus(corpus_folder: str | Path, rooms: int = 2, seed: int = 0) -> int:
    """Add generated rooms and questions to each clip, and return how many clips changed.

    Clips with a recorded scene are left alone, as are those that have these very rooms already.
    """
    if rooms < 1:
        raise KineLMError(f"--rooms must be at least 1, not {rooms}.")
    corpus, changed = Corpus(corpus_folder), 0
    for stored in tqdm(corpus.clips(), desc="Furnishing", unit="clip", disable=None):
        if stored.scenes and "scenes" not in stored.generated:
            continue
        clip = stored.read()
        furnished = [_scanned(clip, 0, seed)]
        same_first = bool(clip.scenes) and _same(clip.scenes[0], furnished[0][1])
        if same_first and len(clip.scenes) == rooms:
            continue
        if not same_first and "video" in clip.generated:  # Its frames show the room that is being replaced.
            streams = {name: stream for name, stream in clip.streams.items() if name != "video"}
            clip = replace(clip, streams=streams, generated=tuple(set(clip.generated) - {"video"}))
        furnished += [_scanned(clip, index, seed) for index in range(1, rooms)]
        questions = [
            question
            for index, (room, _) in enumerate(furnished)
            for question in questions_about(room, _generator(clip, index, seed, "questions"), index)
        ]
        generated = tuple(sorted({*clip.generated, "scenes", "questions"}))
        corpus.add(
            replace(clip, scenes=[scan for _, scan in furnished], questions=questions, generated=generated)
        )
        changed += 1
    return changed


def _scanned(clip: Clip, index: int, seed: int) -> tuple[Room, Scene]:
    room = room_of(clip, index, seed)
    return room, room.scan(_generator(clip, index, seed, "scan"))


def _same(first: Scene, second: Scene) -> bool:
    return first.points.shape == second.points.shape and np.allclose(first.points, second.points, atol=1e-3)


def _generator(clip: Clip | StoredClip, index: int, seed: int, purpose: str) -> np.random.Generator:
    digest = hashlib.sha256(json.dumps([clip.source, clip.name, int(index), int(seed), purpose]).encode())
    return np.random.default_rng(int.from_bytes(digest.digest()))
