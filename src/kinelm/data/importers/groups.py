"""A corpus of groups from keypoint arrays, sets of BVH files and videos, with their questions and answers."""

import math
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

from tqdm.auto import tqdm

from kinelm.data.groups.corpus import Example, GroupCorpus
from kinelm.data.groups.pose_estimation import default_estimator, with_video
from kinelm.data.importers.labels import NO_DESCRIPTION, SPLIT_NAMES, some
from kinelm.data.importers.report import ImportReport
from kinelm.data.importers.sources import data_set_name, members
from kinelm.errors import KineLMError
from kinelm.io.bvh.joint_map import JointMap, load_joint_map
from kinelm.io.keypoints import SUFFIXES, Reading, parse_group
from kinelm.io.table import read_table
from kinelm.io.video import read_video
from kinelm.records import Question
from kinelm.records.group import Group, join

#: Frames per second at which faster groups are stored, and at which videos are posed.
RATE, _VIDEO_RATE = 30, 10
#: What a group's description answers, when it has no questions.
DESCRIBE = "What are they doing?"
VIDEOS = (".mp4", ".mov", ".mkv", ".webm", ".avi")
_Span = tuple[float, float]
_WHOLE: _Span = (0.0, math.inf)


def prepare_groups(
    source: str | Path,
    out: str | Path,
    *,
    name: str | None = None,
    fps: float | None = None,
    layout: str | None = None,
    units: str | None = None,
    up: str | None = None,
    floor: float | None = None,
    joint_map: JointMap | None = None,
    features: str | None = None,
) -> ImportReport:
    """Add a folder of groups to a corpus of groups. `kinelm.io.keypoints.Reading` explains the other options.

    Args:
        source: A folder with the files or archives of them, `questions.csv` and, optionally, `index.csv`.
        out: The corpus, which is made if there is none.
        name: What the corpus calls this data set. The default is the name of `source`.
        features: An image model, for the videos that are named after a group. None leaves them out.
    """
    source, report = Path(source), ImportReport()
    reading = Reading(fps, layout, units, up, floor, load_joint_map(joint_map))
    examples = GroupSet(source).examples(reading, report, None if features == "none" else features)
    GroupCorpus(out).add(name or data_set_name(source), examples)
    return report


class GroupSet:
    """Which files of a data set belong together, and what its tables say about each group."""

    def __init__(self, source: Path) -> None:
        if not source.is_dir():
            raise KineLMError(
                f"{source} is not a folder. Give the one that holds questions.csv and the files."
            )
        self.source = source
        self.index: dict[str, dict[str, str]] = {}
        #: The group of each file that `index.csv` gives company.
        self.company: dict[str, str] = {}
        self.questions: dict[str, dict[_Span, list[Question]]] = defaultdict(lambda: defaultdict(list))
        for place, row in _rows(source, "index.csv", ["trial"], ["group", "partner", "split", "description"]):
            if row["split"].lower() not in SPLIT_NAMES:
                raise KineLMError(f"{place}: split is {row['split']!r}. Use train, val or test.")
            if self.index.setdefault(_key(row["trial"]), row) != row:
                raise KineLMError(f"{place}: trial {row['trial']!r} is listed twice. Keep one row.")
            trial, partner = _key(row["trial"]), _key(row["partner"])
            if row["group"]:
                self.company[trial] = _key(row["group"])
            elif partner:
                self.company[trial] = min(trial, partner)
                self.company.setdefault(partner, self.company[trial])
        columns = ["group", "question", "answer"], ["kind", "start_s", "end_s"]
        for place, row in _rows(source, "questions.csv", *columns):
            if not all(row[column] for column in columns[0]):
                raise KineLMError(f"{place}: needs a group, a question and an answer.")
            asked, answer = (" ".join(row[column].split()) for column in ("question", "answer"))
            question = Question(asked, answer, row["kind"].lower() or "other")
            self.questions[_key(row["group"])][_span(row, place)].append(question)

    def group_of(self, place: PurePosixPath) -> str:
        """A file's group: by `index.csv`, or else a BVH file's folder, or else its own name."""
        if place.suffix.lower() == ".bvh" and not self.company:
            return _key(place.parent.name or self.source.resolve().name)
        return self.company.get(own := _key(place.name), own)

    def examples(
        self, reading: Reading, report: ImportReport, features: str | None = None, fewest_files: int = 1
    ) -> Iterator[Example]:
        """Each group once for each span that has questions. What cannot be read is noted in `report`."""
        videos = {_key(path.name): path for path in self.source.rglob("*") if path.suffix.lower() in VIDEOS}
        found = set()
        for key, places, read in tqdm(
            self._groups(reading, videos, fewest_files), unit="group", disable=None
        ):
            found.add(key)
            try:
                self._check_together(places)
                split, questions = self._labels(key, places)
                group = replace(read(), source=key)
                if features and key in videos:
                    group = with_video(group, read_video(videos[key]), features)
                cuts = [Example(_cut(group, span), asked, split) for span, asked in questions.items()]
            except KineLMError as error:
                report.skipped.append((key, str(error)))
                continue
            report.added += len(cuts)
            yield from cuts
        if not report.added:
            reason = "It has no BVH, array or video file." if not report.skipped else report.skipped[0][1]
            raise KineLMError(f"{self.source}: holds no group that can be read. {reason}")
        if missing := self.questions.keys() - found:
            report.notes.append(
                f"questions.csv names groups without files ({len(missing)}): {some(missing)}."
            )
        if not any(row["split"] for row in self.index.values()):
            report.notes.append("There is no index.csv with a split column, so every group is in train.")

    def _groups(
        self, reading: Reading, videos: dict[str, Path], fewest_files: int
    ) -> Iterator[tuple[str, list[PurePosixPath], Callable[[], Group]]]:
        """A group's files are held only until its last one has come, as an archive is read in one pass."""
        keys = {place: self.group_of(place) for place, _ in members(self.source, SUFFIXES)}
        places: dict[str, list[PurePosixPath]] = defaultdict(list)
        for place, key in keys.items():
            places[key].append(place)
        waiting: dict[str, dict[PurePosixPath, bytes]] = defaultdict(dict)
        for place, read in members(self.source, SUFFIXES):
            if len(own := places[key := keys[place]]) >= fewest_files:
                waiting[key][place] = read()
                if len(waiting[key]) == len(own):
                    yield key, own, partial(_joined, waiting.pop(key), reading, key)
        for key in sorted(videos.keys() - places.keys()) if fewest_files == 1 else ():
            yield key, [], partial(_estimated, videos[key])

    def _check_together(self, places: list[PurePosixPath]) -> None:
        """Tables know a group by its name alone, so two takes of one name would become one crowd."""
        folders = sorted({place.parent for place in places})
        if len(folders) > 1 and any(_key(place.name) not in self.company for place in places):
            raise KineLMError(f"{folders[0]} and {folders[1]} each give a group of this name. Rename one.")

    def _labels(self, key: str, places: list[PurePosixPath]) -> tuple[str, dict[_Span, list[Question]]]:
        rows = [
            self.index[own] for own in (key, *(_key(place.name) for place in places)) if own in self.index
        ]
        splits = {SPLIT_NAMES[row["split"].lower()] for row in rows if row["split"]}
        if len(splits) != 1 and any(row["split"] for row in self.index.values()):
            raise KineLMError("index.csv must give it exactly one split.")
        told = [row["description"] for row in rows if row["description"].lower() not in NO_DESCRIPTION]
        if key not in self.questions and not told:
            raise KineLMError("It has no question in questions.csv and no description in index.csv.")
        questions = self.questions.get(key) or {_WHOLE: [Question(DESCRIBE, told[0], "description")]}
        return min(splits, default="train"), questions


def _joined(files: dict[PurePosixPath, bytes], reading: Reading, key: str) -> Group:
    return join(
        [parse_group(content, place, reading, len(files) == 1) for place, content in files.items()], key
    )


def _estimated(path: Path) -> Group:
    return default_estimator()(read_video(path), _VIDEO_RATE)


def _cut(group: Group, span: _Span) -> Group:
    start, end = group.time[0] + span[0], min(group.time[0] + span[1], group.time[-1])
    if start > end:
        raise KineLMError(f"A question starts at {span[0]} s, after its end. Count from its first frame.")
    own = (len(group.time) - 1) / (group.time[-1] - group.time[0]) if len(group.time) > 1 else 1
    cut = group.at_rate(min(own, RATE), start, end)
    if not cut.present.any():
        raise KineLMError(f"Nobody is seen from {span[0]} s to {span[1]} s.")
    return cut


def _rows(
    source: Path, name: str, required: list[str], optional: list[str]
) -> list[tuple[str, dict[str, str]]]:
    path = next((path for path in source.iterdir() if path.name.lower() == name), None)
    rows = {} if path is None else read_table(path, optional, required).to_dict("index")
    return [(f"{path}, line {line}", dict.fromkeys(optional, "") | row) for line, row in rows.items()]


def _key(name: str) -> str:
    """A file's or group's name, whatever its suffix, its letter case and the way its accents are stored."""
    path = PurePosixPath(unicodedata.normalize("NFKC", name).lower())
    return path.stem if path.suffix in (*SUFFIXES, *VIDEOS) else path.name


def _span(row: dict[str, str], place: str) -> _Span:
    try:
        start, end = (
            float(row[key].replace(",", ".") or _WHOLE[at]) for at, key in enumerate(("start_s", "end_s"))
        )
    except ValueError:
        start = end = math.nan
    if not 0 <= start < end:
        raise KineLMError(
            f"{place}: start_s and end_s must be seconds in order, or empty for the whole group."
        )
    return start, end
