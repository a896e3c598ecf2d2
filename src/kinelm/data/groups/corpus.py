"""The corpus of groups: for each data set, one memory-mapped array and a list of what is in it."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kinelm.data.corpus import Corpus
from kinelm.data.groups.naming import ROSTER, Cast
from kinelm.errors import KineLMError
from kinelm.files import staged
from kinelm.geometry.skeleton import JOINTS
from kinelm.records import Caption, Clip, Motion, Question, Stream
from kinelm.records.group import Group

FORMAT = 1
_INDEX, _VALUES, _TYPE = "groups.json", "values.bin", np.dtype("<f4")


class Example(NamedTuple):
    """A group at an even rate, with its questions and its split."""

    group: Group
    questions: list[Question]
    split: str


@dataclass(frozen=True, eq=False)
class StoredGroup:
    """A group in a corpus. Its clock starts at zero. `values` is its whole data set's array."""

    data_set: str
    composed: bool
    values: np.ndarray
    entry: dict[str, Any]
    layout: tuple[str, ...]

    @property
    def size(self) -> int:
        return len(self.entry["names"])

    @property
    def form(self) -> tuple[tuple[str, ...], int, str | None]:
        """Layout, dimensions and image model: all that decides whether a model can read the group."""
        return self.layout, self.entry["keypoints"][2][-1], self.entry["image_model"]

    @property
    def questions(self) -> list[Question]:
        return [Question(*row) for row in self.entry["questions"]]

    def read(self) -> Group:
        entry = self.entry
        keypoints, video = self._array(*entry["keypoints"]), entry["video"] and self._array(*entry["video"])
        stream = None if video is None else Stream(video[:, 0], video[:, 1:])
        time = np.arange(keypoints.shape[1]) * entry["step"]
        source = f"{self.data_set}, {entry['source']}"
        return Group(
            time, keypoints, self.layout, tuple(entry["names"]), stream, entry["image_model"], source
        )

    def _array(self, start: int, stop: int, shape: list[int]) -> np.ndarray:
        return self.values[start:stop].reshape(shape)


class GroupCorpus:
    """A folder of data sets of groups.

    Attributes:
        text: An ordinary corpus inside it, whose captions are the training text. A language model that is
            trained from scratch learns its tokens there.
    """

    def __init__(self, folder: str | Path) -> None:
        self.folder, self.text = Path(folder), Path(folder, "text")

    @property
    def exists(self) -> bool:
        return bool(self._indices())

    def groups(self, split: str | None = None) -> list[StoredGroup]:
        """The groups of a split, or all, in a fixed order."""
        return [group for group in self._groups if split in (None, group.entry["split"])]

    def summary(self, split: str | None = None) -> dict[str, Any]:
        """Plain data that says what a split holds, with a fingerprint of its content."""
        groups = self.groups(split)
        digests = "".join(group.entry["digest"] for group in groups)
        return {
            "fingerprint": hashlib.sha256(digests.encode()).hexdigest()[:16],
            "splits": sorted({group.entry["split"] for group in groups}),
            "groups": dict(Counter(group.data_set for group in groups)),
            "questions": sum(len(group.entry["questions"]) for group in groups),
            "composed": sorted({group.data_set for group in groups if group.composed}),
        }

    def add(self, name: str, examples: Iterable[Example], composed: bool = False) -> int:
        """Store a data set in place of any with the same name, and return its number of groups."""
        readable = re.sub(r"[^A-Za-z0-9_-]+", "_", name)[:80]
        place = self.folder / "sets" / f"{readable}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
        entries: list[dict[str, Any]] = []
        layouts: dict[tuple[str, ...], int] = {}
        texts: Counter[str] = Counter(dict.fromkeys(ROSTER, 100))
        with staged(place) as scratch:
            scratch.mkdir()
            with (scratch / _VALUES).open("wb") as file:
                for group, questions, split in examples:
                    layout = layouts.setdefault(group.layout, len(layouts))
                    entries.append(_written(file, group, questions) | {"split": split, "layout": layout})
                    if split == "train":
                        said = (text for q in questions for text in (q.question, q.answer))
                        texts.update(map(Cast(group.names, "").to_roster, said))
                size = file.tell() // _TYPE.itemsize
            if not entries:
                raise KineLMError(f"{name}: holds no group that can be read.")
            index = {
                "format": FORMAT,
                "name": name,
                "composed": composed,
                "size": size,
                "layouts": [*layouts],
            }
            (scratch / _INDEX).write_text(json.dumps(index | {"groups": entries}), encoding="utf-8")
            self._add_text(name, texts)
        self.__dict__.pop("_groups", None)
        return len(entries)

    def _add_text(self, name: str, texts: Counter[str]) -> None:
        still = Motion(
            np.zeros(1), np.zeros((1, 3)), np.tile(np.array([0, 0, 0, 1], np.float32), (1, JOINTS, 1))
        )
        captions = [Caption(0, 0, text) for text, count in texts.items() for _ in range(min(count, 4))]
        Corpus(self.text, create=True).add(
            Clip(name, still, "text", captions=captions, generated=("motion",))
        )

    def _indices(self) -> list[Path]:
        return sorted(self.folder.glob(f"sets/[!.]*/{_INDEX}"))

    @cached_property
    def _groups(self) -> list[StoredGroup]:
        if not self.exists:
            raise KineLMError(
                f"{self.folder} is not a corpus of groups. Make one with `kinelm prepare groups`."
            )
        return [group for path in self._indices() for group in _data_set(path)]


def _written(file: Any, group: Group, questions: list[Question]) -> dict[str, Any]:
    """Append a group's arrays, moved to the origin so that 32 bits are enough, and describe them."""
    origin = np.fmin.reduce(group.keypoints, (0, 1, 2))
    origin[2:] = 0
    arrays = {"keypoints": group.keypoints - origin}
    if group.video is not None:
        arrays["video"] = np.column_stack([group.video.time - group.time[0], group.video.values])
    entry: dict[str, Any] = {
        "source": group.source,
        "names": group.names,
        "step": float(np.ptp(group.time)) / max(len(group.time) - 1, 1),
        "questions": [(question.question, question.answer, question.kind) for question in questions],
        "image_model": group.image_model,
        "video": None,
    }
    digest = hashlib.sha256(json.dumps([entry["names"], entry["questions"], group.layout]).encode())
    for key, array in arrays.items():
        start, content = file.tell() // _TYPE.itemsize, array.astype(_TYPE).tobytes()
        entry[key] = (start, start + array.size, array.shape)
        file.write(content)
        digest.update(content)
    return entry | {"digest": digest.hexdigest()[:16]}


def _data_set(path: Path) -> list[StoredGroup]:
    try:
        index = json.loads(path.read_bytes())
        if (version := index["format"]) <= FORMAT:
            values = np.asarray(np.memmap(path.with_name(_VALUES), _TYPE, "r", shape=index["size"]))
            layouts = [tuple(layout) for layout in index["layouts"]]
            return [
                StoredGroup(index["name"], index["composed"], values, entry, layouts[entry["layout"]])
                for entry in index["groups"]
            ]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise KineLMError(f"{path.parent} is damaged ({error}). Delete it and prepare again.") from error
    raise KineLMError(f"{path} has format {version}, and this KineLM reads {FORMAT}. Upgrade KineLM.")
