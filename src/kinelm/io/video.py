"""Video files, through PyAV."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from kinelm.errors import KineLMError
from kinelm.records.video import Video

#: Seconds by which the frames may end before the stated duration.
_SHORTFALL = 1.0


def read_video(path: str | Path) -> Video:
    """A video file in any format that FFmpeg reads. Only its first frame is decoded now."""
    path = Path(path)
    if not path.is_file():
        problem = "is a folder" if path.is_dir() else "does not exist"
        raise KineLMError(f"{path} {problem}. Give a video file, such as an MP4.")
    if not path.stat().st_size:
        raise KineLMError(f"{path} is empty. Copy or export the video again.")
    with _opened(path) as stream:
        if next(stream.container.decode(stream), None) is None:
            raise KineLMError(f"{path} holds no frames. Copy or export the video again.")
        return Video(partial(_decode, path), str(path), _duration(stream), path)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    """The file's video stream. FFmpeg's errors, in the block too, become ours."""
    import av

    try:
        # A playlist may name addresses, which reading a file must not contact.
        with av.open(str(path.absolute()), options={"protocol_whitelist": "file"}) as container:
            kind, cover = container.format.name, av.stream.Disposition.attached_pic
            if kind == "image2" or kind.endswith("_pipe"):
                raise KineLMError(f"{path} is a still image. Give a video file, such as an MP4.")
            streams = [stream for stream in container.streams.video if not stream.disposition & cover]
            if kind == "tty" or not streams:  # FFmpeg would draw a text file as a terminal does
                raise KineLMError(f"{path} has no video stream. Give a video file, such as an MP4.")
            if streams[0].codec_context is None:
                raise KineLMError(f"{path} uses a codec that FFmpeg cannot decode. Export it as H.264.")
            yield streams[0]
    except av.FFmpegError as error:
        raise KineLMError(
            f"{path} cannot be decoded ({error.strerror}): it is cut short, damaged or not a video. "
            "Copy or export it again."
        ) from error


def _duration(stream: Any) -> float | None:
    if stream.duration:
        return float(stream.duration * stream.time_base)
    container = stream.container  # Its duration also covers sound, which may outlast the frames.
    return container.duration / 1e6 if container.duration and len(container.streams) == 1 else None


def _decode(path: Path) -> Iterator[tuple[float, Callable[[], np.ndarray]]]:
    with _opened(path) as stream:
        first, end = None, 0.0
        for frame in stream.container.decode(stream):
            if frame.time is None:
                raise KineLMError(f"{path} has frames without times. Put the raw stream into an MP4 file.")
            first = frame.time if first is None else first
            end = frame.time + float(frame.duration * stream.time_base)
            yield frame.time - first, partial(_upright, frame)
        if (duration := _duration(stream)) and end < duration - _SHORTFALL:
            raise KineLMError(f"{path} is cut short at {end:.1f} s of {duration:.1f} s. Copy it again.")


def _upright(frame: Any) -> np.ndarray:
    return np.ascontiguousarray(np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90)))
