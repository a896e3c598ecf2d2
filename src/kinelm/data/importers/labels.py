"""The splits, subjects and captions that `index.csv` and `captions.csv` give to a data set's clips."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

import numpy as np

from kinelm.data.importers.sources import members
from kinelm.errors import KineLMError
from kinelm.io.table import read_table
from kinelm.records import Caption, Clip, Motion, Tracking
from kinelm.records.clip import SPLITS

SPLIT_NAMES = {split: split for split in SPLITS} | {"": "train", "validation": "val", "valid": "val"}
_ANSWERS = dict.fromkeys(("", "yes", "true", "1"), True) | dict.fromkeys(("no", "false", "0"), False)
NO_DESCRIPTION = ("", "unknown", "none", "n/a", "na", "nan", "-", "?")
_COLUMNS = {
    "index.csv": (["trial"], ["subject", "split", "description", "wrist_rotations", "variant"]),
    "captions.csv": (["trial", "caption"], ["start_s", "end_s"]),
}
_SPAN = (("start_s", 0.0), ("end_s", math.inf))
Rows = list[tuple[str, dict[str, str]]]


class Labels:
    """The tables of a data set. Either may be missing. Trials match without regard to case or file suffix."""

    def __init__(self, source: Path, suffixes: tuple[str, ...], name: str, weight: float) -> None:
        check_weight(weight)
        self._suffixes, self._name, self._weight = suffixes, name, weight
        self._index: dict[str, dict[str, str]] = {}
        self._captions: dict[str, list[Caption]] = defaultdict(list)
        self._used: set[str] = set()
        self._late: list[str] = []
        tables = _tables(source)
        for place, row in tables.get("index.csv", []):
            for column, allowed in (("split", SPLIT_NAMES), ("wrist_rotations", _ANSWERS)):
                if row.setdefault(column, "").lower() not in allowed:
                    choices = ", ".join(filter(None, allowed))
                    raise KineLMError(f"{place}: {column} is {row[column]!r}. Use one of {choices}.")
            if self._index.setdefault(self._key(row["trial"]), row) != row:
                raise KineLMError(f"{place}: trial {row['trial']!r} is listed twice. Keep one row.")
        for place, row in tables.get("captions.csv", []):
            if row["caption"]:
                self._captions[self._key(row["trial"])].append(_caption(row, place))
        self._split = any(row["split"] for row in self._index.values())

    def clip(self, trial: str, motion: Motion, tracking: Tracking) -> Clip:
        """A trial's motion with what the tables say of it."""
        self._used.add(key := self._key(trial))
        row, (start, end) = self._index.get(key, {}), motion.time[[0, -1]].tolist()
        if self._split and not row.get("split"):
            raise KineLMError("index.csv gives other trials a split, but not this one. Add it there.")
        given = self._captions.get(key, [])
        captions = [Caption(max(c.start, start), min(c.end, end), c.text) for c in given if c.start < end]
        if len(captions) < len(given):
            self._late.append(trial)
        if not captions and row.get("description", "").lower() not in NO_DESCRIPTION:
            captions = [Caption(start, end, row["description"])]
        if not _ANSWERS[row.get("wrist_rotations", "").lower()]:
            tracking = replace(tracking, rotations=tracking.rotations * np.array([[1], [np.nan], [np.nan]]))
        split = SPLIT_NAMES[row.get("split", "").lower()]
        subject, variant = row.get("subject", ""), row.get("variant", "")
        return Clip(
            trial, motion, self._name, split, subject, tracking, self._weight, captions, variant=variant
        )

    def notes(self) -> list[str]:
        """What did not match, once every clip has been made."""
        notes = (
            [] if self._split else ["There is no index.csv with a split column, so every clip is in train."]
        )
        for problem, trials in (
            ("index.csv names trials that were not added", self._index.keys() - self._used),
            ("captions.csv names trials that were not added", self._captions.keys() - self._used),
            ("Captions that start after the end of their trial are left out", self._late),
        ):
            if trials:
                notes.append(f"{problem} ({len(trials)}): {some(trials)}.")
        return notes

    def _key(self, trial: str) -> str:
        path = PurePosixPath(trial.lower())
        return path.stem if path.suffix in self._suffixes else path.name


def check_weight(weight: float) -> None:
    if not 0 < weight < math.inf:
        raise KineLMError(f"--weight must be a number above zero, not {weight}.")


def some(names: Iterable[str]) -> str:
    """The first few names, for a message."""
    listed = sorted(names)
    return ", ".join(listed[:8] + ["..."] * (len(listed) > 8))


def _caption(row: dict[str, str], place: str) -> Caption:
    try:
        start, end = (float(row.get(key, "").replace(",", ".") or default) for key, default in _SPAN)
    except ValueError:
        start = end = math.nan
    if not 0 <= start < end:
        raise KineLMError(
            f"{place}: start_s and end_s must be seconds in order, or empty for the whole trial."
        )
    return Caption(start, end, row["caption"])


def _tables(source: Path) -> dict[str, Rows]:
    """The rows of each table, with their places: from a folder, else inside an archive, else beside it."""
    if not source.exists():
        raise KineLMError(f"{source}: no such file or folder.")
    beside = (source if source.is_dir() else source.parent).iterdir()
    loose = {path.name.lower(): path for path in beside if path.name.lower() in _COLUMNS}
    tables = {}
    for place, read in () if source.is_dir() and loose else members(source, tuple(_COLUMNS)):
        if (kind := place.name.lower()) in tables:
            raise KineLMError(f"{place}: is the second {kind} in {source}. Prepare one data set at a time.")
        if kind in _COLUMNS:
            with TemporaryDirectory() as scratch:
                (copy := Path(scratch, kind)).write_bytes(read())
                try:
                    tables[kind] = _rows(copy, str(place))
                except KineLMError as error:
                    raise KineLMError(str(error).replace(str(copy), str(place))) from error
    return tables or {kind: _rows(path, str(path)) for kind, path in loose.items()}


def _rows(path: Path, place: str) -> Rows:
    required, expected = _COLUMNS[path.name.lower()]
    table = read_table(path, expected, required)
    return [(f"{place}, line {line}", row) for line, row in table.to_dict("index").items()]
