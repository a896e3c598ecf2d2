"""A corpus from a HumanML3D folder."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePosixPath

from kinelm.data.importers.joints import positions_only
from kinelm.data.importers.labels import check_weight, some
from kinelm.data.importers.report import ImportReport, import_clips
from kinelm.data.importers.sources import members
from kinelm.errors import KineLMError
from kinelm.io.joints import motion_from_joints, parse_joints
from kinelm.io.table import open_text
from kinelm.records import Caption, Clip
from kinelm.records.clip import SPLITS

_FPS = 20


def prepare_humanml3d(
    source: str | Path, out: str | Path, *, weight: float = 1.0, name: str = "humanml3d"
) -> ImportReport:
    """Add HumanML3D's `new_joints` to a corpus, with its `texts` and its train, val and test lists.

    Args:
        source: The folder that holds `new_joints`.
        out: The corpus, which is made if there is none.
        weight: How often training draws these clips, relative to others.
        name: What the corpus calls this data set.
    """
    check_weight(weight)
    source = Path(source)
    if not (source / "new_joints").is_dir():
        raise KineLMError(f"{source}: has no folder new_joints. Give HumanML3D's folder, unpacked.")
    splits = _splits(source)

    def clip(place: PurePosixPath, read: Callable[[], bytes]) -> Clip:
        if splits and place.stem not in splits:
            raise KineLMError("it is in none of train.txt, val.txt and test.txt.")
        joints, _ = parse_joints(read(), str(place))
        motion = motion_from_joints(joints, fps=_FPS, layout="smpl22", units="m", up="y", name=str(place))
        captions = _captions(source / "texts" / f"{place.stem}.txt", float(motion.time[-1]))
        split = splits.get(place.stem, "train")
        return Clip(place.stem, motion, name, split, "", positions_only(motion), weight, captions)

    files = list(members(source / "new_joints", (".npy",)))
    jobs = ((place.stem, partial(clip, place, read)) for place, read in files)
    report = import_clips(jobs, out, str(source), len(files))
    if not splits:
        report.notes.append("There is no train.txt, val.txt or test.txt, so every clip is in train.")
    if missing := splits.keys() - {place.stem for place, _ in files}:
        report.notes.append(f"The lists name clips that new_joints lacks ({len(missing)}): {some(missing)}.")
    if bare := [place.stem for place, _ in files if not (source / "texts" / f"{place.stem}.txt").exists()]:
        report.notes.append(f"Clips without a file in texts ({len(bare)}): {some(bare)}.")
    return report


def _splits(source: Path) -> dict[str, str]:
    splits: dict[str, str] = {}
    for split in SPLITS:
        if (path := source / f"{split}.txt").exists():
            with open_text(path) as file:
                for clip in file.read().split():
                    if splits.setdefault(clip, split) != split:
                        raise KineLMError(
                            f"{path}: {clip} is also in {splits[clip]}.txt. Keep it in one list."
                        )
    return splits


def _captions(path: Path, duration: float) -> list[Caption]:
    """Lines of caption#tokens#start#end. Times of zero, or NaN, mean the whole clip."""
    if not path.exists():
        return []
    with open_text(path) as file:
        lines = [(number, line) for number, line in enumerate(file, 1) if line.strip()]
    captions = []
    for number, line in lines:
        try:
            text, _, *times = line.rsplit("#", 3)
            start, end = (0.0 if math.isnan(value) else value for value in map(float, times))
        except ValueError:
            raise KineLMError(f"{path}, line {number}: is not caption#tokens#start#end.") from None
        start, end = max(start, 0.0), min(end or duration, duration)
        if text.strip() and start < end:
            captions.append(Caption(start, end, text.strip()))
    return captions
