"""A corpus of paths: `paths.json`, and a safetensors file for each split."""

import hashlib
import json
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from kinelm.data.paths.tracks import Tracks, join
from kinelm.errors import KineLMError
from kinelm.files import staged_files

FORMAT = 1
HEADER = "paths.json"
_ARRAYS = ("points", "track", "tick", "scene", "frame", "video")


class PathCorpus:
    """A corpus folder.

    Attributes:
        interval: Seconds from one point to the next.
        image_model: The one whose features the video holds, or None without video.
        generated: Which of "paths", "video" and "rationales" were not recorded.
        splits: For each split that has any, its scenes' names and its fingerprint.
    """

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        if not (self.folder / HEADER).exists():
            raise KineLMError(
                f"{folder} is not a corpus of paths. Make one with `kinelm recipe waypoints --until data`."
            )
        try:
            header = json.loads((self.folder / HEADER).read_bytes())
            if header["format"] > FORMAT:
                raise KineLMError(
                    f"{folder} has format {header['format']}, and this KineLM reads {FORMAT}. Upgrade KineLM."
                )
            self.interval: float = header["interval"]
            self.image_model: str | None = header["image_model"]
            self.generated: list[str] = header["generated"]
            self.splits: dict[str, dict[str, Any]] = header["splits"]
        except KineLMError:
            raise
        except (ValueError, KeyError, TypeError) as error:
            raise KineLMError(f"{self.folder / HEADER} is damaged ({error}). Prepare it again.") from error

    def tracks(self, split: str) -> Tracks:
        if split not in self.splits:
            raise KineLMError(f"{self.folder} has no {split} paths. Put some in the data's {split}/ folder.")
        path = self.folder / f"{split}.safetensors"
        try:
            rationales = {int(row): text for row, text in self.splits[split]["rationales"].items()}
            return Tracks(**load_file(path), rationales=rationales)
        except (OSError, SafetensorError, TypeError, KeyError) as error:
            raise KineLMError(f"{path} is damaged ({error}). Prepare it again.") from error


def write_corpus(
    folder: Path,
    scenes: dict[str, dict[str, Tracks]],
    interval: float,
    image_model: str | None = None,
    generated: tuple[str, ...] = (),
) -> None:
    """Store single scenes, given by split and name."""
    splits, filmed = {}, False
    with staged_files(folder) as scratch:
        for split, named in scenes.items():
            if named := {name: scene for name, scene in named.items() if len(scene)}:
                tracks = join(list(named.values()))
                content = save({name: getattr(tracks, name) for name in _ARRAYS})
                (scratch / f"{split}.safetensors").write_bytes(content)
                digest = hashlib.sha256(content + json.dumps([interval, tracks.rationales]).encode())
                about = {"scenes": list(named), "fingerprint": digest.hexdigest()[:16]}
                splits[split], filmed = (
                    about | {"rationales": tracks.rationales},
                    filmed or len(tracks.video) > 0,
                )
        header = {"format": FORMAT, "interval": interval, "image_model": image_model if filmed else None}
        text = json.dumps({**header, "generated": generated, "splits": splits}, indent=1)
        (scratch / HEADER).write_text(text, encoding="utf-8")
