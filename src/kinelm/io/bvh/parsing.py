"""The BVH format: a tree of joints, and a row of channel values per frame."""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from kinelm.errors import KineLMError

MAX_JOINTS = 2_000
MAX_DEPTH = 100
MAX_FRAMES = 2_000_000
MAX_BYTES = 2**31
MAX_SECONDS = 12 * 3600
_CHUNK = 4096
_CHANNELS = [axis + kind for kind in ("position", "rotation") for axis in "xyz"]
_MOTION = re.compile(rb"\bMOTION\s+Frames\s*:\s*(\S+)\s+Frame\s+Time\s*:\s*(\S+)[^\r\n]*", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Bvh:
    """A file's content, in its own axes and units. End sites are joints without channels.

    Attributes:
        name: What messages call the file.
        parents: Each joint's parent, which comes before it; -1 for a root.
        channels: For each joint, pairs of a column and its kind: 0 to 2 move along X to Z, 3 to 5 turn.
        values: (frames, columns) positions, and angles in degrees.
    """

    name: str
    names: list[str]
    parents: list[int]
    offsets: np.ndarray
    channels: list[list[tuple[int, int]]]
    values: np.ndarray
    frame_time: float

    def ancestry(self, joint: int) -> list[int]:
        """The joints from the root down to this one."""
        line = [joint]
        while self.parents[line[-1]] >= 0:
            line.append(self.parents[line[-1]])
        return line[::-1]

    def pose(
        self, values: np.ndarray, joints: Sequence[int], turned: Sequence[int] = ()
    ) -> tuple[np.ndarray, np.ndarray]:
        """World positions (T, joints, 3) and rotations (T, turned, 3, 3) for rows of values.

        A position channel takes the place of its joint's offset.
        """
        needed = sorted({above for joint in (*joints, *turned) for above in self.ancestry(joint)})
        positions = np.empty((len(values), len(joints), 3))
        rotations = np.empty((len(values), len(turned), 3, 3), np.float32)
        for start in range(0, len(values), _CHUNK):
            rows = values[start : start + _CHUNK]
            world = {-1: (np.zeros((len(rows), 3)), np.tile(np.eye(3), (len(rows), 1, 1)))}
            for joint in needed:
                world[joint] = self._step(joint, rows, *world[self.parents[joint]])
            for column, joint in enumerate(joints):
                positions[start : start + _CHUNK, column] = world[joint][0]
            for column, joint in enumerate(turned):
                rotations[start : start + _CHUNK, column] = world[joint][1]
        return positions, rotations

    def rest_values(self) -> np.ndarray:
        """(1, columns) the row with no rotation and every joint at its usual place."""
        row = np.zeros((1, self.values.shape[1]))
        for column in (column for channels in self.channels for column, kind in channels if kind < 3):
            row[0, column] = np.median(self.values[:, column])
        return row

    def _step(
        self, joint: int, rows: np.ndarray, origin: np.ndarray, above: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        offset, rotation = np.tile(self.offsets[joint], (len(rows), 1)), above.copy()
        for column, kind in self.channels[joint]:
            if kind < 3:
                offset[:, kind] = rows[:, column]
                continue
            angle, one, two = np.radians(rows[:, column, None]), (kind + 1) % 3, (kind + 2) % 3
            cos, sin, first, second = np.cos(angle), np.sin(angle), rotation[..., one], rotation[..., two]
            rotation[..., one], rotation[..., two] = cos * first + sin * second, cos * second - sin * first
        return origin + np.einsum("tij,tj->ti", above, offset), rotation


def parse_bvh(content: bytes, name: str) -> Bvh:
    """Check and read the bytes of a BVH file."""
    if not re.search(rb"\bHIERARCHY\b", content[:65536], re.IGNORECASE):
        raise KineLMError(f"{name}: not a BVH file, which is UTF-8 text that starts with HIERARCHY.")
    if not (motion := _MOTION.search(content)):
        raise KineLMError(f"{name}: no MOTION section with Frames and Frame Time. Export it again.")
    header = content[: motion.start()].decode("utf-8-sig", errors="replace")
    names, parents, offsets, channels = _hierarchy(header, name)
    try:
        frames, frame_time = int(motion[1]), float(motion[2].replace(b",", b"."))
    except ValueError:
        raise KineLMError(f"{name}: Frames and Frame Time must each be followed by a number.") from None
    if not 0 < frames <= MAX_FRAMES:
        raise KineLMError(f"{name}: has {frames:,} frames, and 1 to {MAX_FRAMES:,} are read.")
    if not (1e-4 <= frame_time <= 10 and frames * frame_time <= MAX_SECONDS):
        raise KineLMError(
            f"{name}: {frames:,} frames with Frame Time {frame_time:g}. It must be the seconds between "
            f"frames, from 0.0001 to 10, and the whole at most {MAX_SECONDS // 3600} hours."
        )
    values = _rows(content, motion.end(), sum(map(len, channels)), name)
    if len(values) < frames - 1:
        raise KineLMError(f"{name}: cut short, with {len(values)} of its {frames} frames. Export it again.")
    if len(values) > frames + 1:
        raise KineLMError(f"{name}: has {len(values)} rows but says Frames: {frames}. Correct that line.")
    # Exporters round 1/30 to 0.033333, which would drift against any other clock.
    if abs((rate := round(1 / frame_time)) * frame_time - 1) < 2e-4:
        frame_time = 1 / rate
    return Bvh(name, names, parents, np.array(offsets), channels, values[:frames], frame_time)


def _statements(header: str) -> Iterator[tuple[int, list[str]]]:
    """The words of each statement, with its line number."""
    for number, line in enumerate(header.splitlines(), 1):
        for statement in re.split(r"([{}])|\s(?=(?:OFFSET|CHANNELS|JOINT)\s)", line):
            if statement and (words := statement.split()):
                yield number, words


def _hierarchy(
    header: str, name: str
) -> tuple[list[str], list[int], list[np.ndarray], list[list[tuple[int, int]]]]:
    names: list[str] = []
    parents: list[int] = []
    offsets: list[np.ndarray] = []
    channels: list[list[tuple[int, int]]] = []
    opened, columns = [-1], 0
    for number, (word, *rest) in _statements(header):
        keyword, inside = word.upper(), len(opened) > 1
        try:
            if keyword in ("ROOT", "JOINT", "END"):
                names.append(f"{names[opened[-1]]}/end" if keyword == "END" else " ".join(rest))
                parents.append(opened[-1])
                offsets.append(np.zeros(3))
                channels.append([])
            elif keyword == "{" and names and opened[-1] == parents[-1]:
                opened.append(len(names) - 1)
            elif keyword == "}" and inside:
                opened.pop()
            elif keyword == "OFFSET" and inside:
                offsets[opened[-1]] = np.array([float(part.replace(",", ".")) for part in rest]).reshape(3)
                if not (np.abs(offsets[opened[-1]]) < 1e12).all():
                    raise ValueError
            elif keyword == "CHANNELS" and inside and int(rest[0]) == len(rest) - 1:
                kinds = [_CHANNELS.index(part.lower()) for part in rest[1:]]
                channels[opened[-1]] = list(enumerate(kinds, columns))
                columns += len(kinds)
            elif names and not keyword.startswith(("#", "//")):
                raise ValueError
        except (ValueError, IndexError):
            found = " ".join([word, *rest])[:60]
            raise KineLMError(f"{name}, line {number}: {found!r} is not valid here in a BVH file.") from None
        if len(names) > MAX_JOINTS or len(opened) > MAX_DEPTH + 1:
            raise KineLMError(
                f"{name}, line {number}: rigs of up to {MAX_JOINTS:,} joints, {MAX_DEPTH} deep, are read. "
                "Export the body's bones alone."
            )
    if len(opened) > 1 or not columns:
        raise KineLMError(f"{name}: the HIERARCHY lacks a closing brace or has no channels. Export it again.")
    return names, parents, offsets, channels


def _rows(content: bytes, start: int, columns: int, name: str) -> np.ndarray:
    def lines() -> Iterator[str]:
        stream = io.BytesIO(content)
        stream.seek(start)
        return (line.replace(",", ".") for line in io.TextIOWrapper(stream, "ascii", errors="replace"))

    if not any(line.strip() for line in lines()):
        raise KineLMError(f"{name}: no frames follow Frame Time. Export it again.")
    try:
        values = np.loadtxt(lines(), ndmin=2)
        if values.shape[1] == columns and -1e12 < values.min() <= values.max() < 1e12:
            return values
    except ValueError:
        pass
    numbered = enumerate(lines(), len(content[:start].splitlines()))
    number = next((number for number, line in numbered if not _is_row(line.split(), columns)), "unknown")
    raise KineLMError(f"{name}, line {number}: a frame must be {columns} finite numbers. Export it again.")


def _is_row(words: list[str], columns: int) -> bool:
    try:
        return len(words) in (0, columns) and all(abs(float(word)) < 1e12 for word in words)
    except ValueError:
        return False
