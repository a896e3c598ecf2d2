"""Four parts for training to one held out, by location, with static and dynamic scripts in both."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from kinelm.errors import KineLMError
from kinelm.io.table import open_text
from kinelm.records.clip import SPLITS

HELD_OUT = 1 / 5
#: The scripts that Ego3DLM's supplement calls static (0) and dynamic (1). All others make a third stratum.
_STRATA = {"S16": 0, "S11": 0, "S7": 0, "S10": 1, "S3": 1, "S2": 1}


@dataclass(frozen=True)
class Entry:
    """What metadata.json says of a sequence. `partner` is the other sequence of a two-person scene."""

    name: str
    location: str
    script: str = ""
    subject: str = ""
    partner: str = ""
    narrated: bool = True


def read_entry(folder: Path, narrated: bool) -> Entry:
    path = folder / "metadata.json"
    fields = read_object(path)
    if not fields.get("location"):
        raise KineLMError(f"{path}: names no location, so the sequence cannot be given a split.")
    texts = (str(fields.get(key) or "") for key in ("location", "script", "fake_name", "pt2"))
    location, script, subject, partner = texts
    return Entry(folder.name, location, script, subject, partner, narrated)


def read_split(path: Path) -> dict[str, str]:
    """A JSON object of locations and their splits."""
    chosen = read_object(path)
    for location, split in chosen.items():
        if split not in SPLITS:
            raise KineLMError(f"{path}: {location} has the split {split!r}, not one of {', '.join(SPLITS)}.")
    return chosen


def read_object(path: Path) -> dict[str, Any]:
    with open_text(path) as file:
        text = file.read()
    try:
        return {**json.loads(text)}
    except (ValueError, TypeError) as error:
        raise KineLMError(f"{path}: is not a JSON object ({error}). Correct or replace it.") from error


def choose_split(entries: list[Entry], settled: Mapping[str, str]) -> dict[str, str]:
    """The split of every location. Those in `settled` keep theirs, and held-out ones go to val and test."""
    linked = DisjointSet(sorted({entry.location for entry in entries}))
    places = {key: entry.location for entry in entries for key in (entry.name, entry.name.rsplit("_")[-1])}
    for entry in entries:
        linked.merge(entry.location, places.get(entry.partner, entry.location))
    groups = sorted(
        map(sorted, linked.subsets()), key=lambda group: hashlib.sha256(group[0].encode()).digest()
    )
    counted = [entry for entry in entries if entry.narrated] or entries
    numbers = {location: number for number, group in enumerate(groups) for location in group}
    # For each group: its static, dynamic and other sequences, then all of them.
    sizes = np.zeros((len(groups), 4))
    for entry in counted:
        sizes[numbers[entry.location], [_STRATA.get(entry.script.split("-")[0], 2), 3]] += 1

    splits = [next((settled[place] for place in group if place in settled), None) for group in groups]

    def total(*names: str) -> np.ndarray:
        return sizes[[split in names for split in splits]].sum(0)

    for number, size in enumerate(sizes):
        wanted = HELD_OUT * sizes.sum(0) - total("val", "test")
        if splits[number] is None and np.square(wanted - size).sum() < np.square(wanted).sum():
            splits[number] = "val" if total("val")[3] <= total("test")[3] else "test"
    free = [number for number, split in enumerate(splits) if split is None and sizes[number, 3]]
    if len(free) > 1 and not total("val", "test")[3]:
        splits[min(free, key=lambda number: sizes[number, 3])] = "val"
    chosen = {place: split or "train" for group, split in zip(groups, splits, strict=True) for place in group}
    return dict(sorted({**chosen, **settled}.items()))
