"""A corpus from BVH files."""

from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePosixPath

from kinelm.data.importers.labels import Labels
from kinelm.data.importers.report import ImportReport, import_clips
from kinelm.data.importers.sources import data_set_name, members
from kinelm.io.bvh.joint_map import JointMap, load_joint_map
from kinelm.io.bvh.parsing import parse_bvh
from kinelm.io.bvh.reading import interpret
from kinelm.records import Clip

_SUFFIXES = (".bvh",)


def prepare_bvh(
    source: str | Path,
    out: str | Path,
    *,
    weight: float = 1.0,
    joint_map: JointMap | None = None,
    name: str | None = None,
    units: str | None = None,
    up: str | None = None,
    floor: float | None = None,
) -> ImportReport:
    """Add a folder or archive of BVH files to a corpus, with `index.csv` and `captions.csv` if it has them.

    Args:
        source: A folder, a tar or zip archive, or a folder that holds archives.
        out: The corpus, which is made if there is none.
        weight: How often training draws these clips, relative to others.
        joint_map: Joint names by role, or a JSON or YAML file of them.
        name: What the corpus calls this data set. The default is the name of `source`.
        units: Metres per unit of the files, or a name such as "cm".
        up: The files' up axis, such as "y".
        floor: Height of the floor in metres.
    """
    source, roles = Path(source), load_joint_map(joint_map)
    labels = Labels(source, _SUFFIXES, name or data_set_name(source), weight)

    def clip(place: PurePosixPath, read: Callable[[], bytes]) -> Clip:
        recording = interpret(parse_bvh(read(), str(place)), joint_map=roles, units=units, up=up, floor=floor)
        return labels.clip(place.stem, recording.motion, recording.tracking)

    jobs = ((place.stem, partial(clip, place, read)) for place, read in members(source, _SUFFIXES))
    report = import_clips(jobs, out, str(source))
    report.notes += labels.notes()
    return report
