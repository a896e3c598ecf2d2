"""Makes a recipe's corpus of paths from whatever `--data` names."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from kinelm.data import corpus as motion
from kinelm.data.image_features import video_features
from kinelm.data.image_models import DEFAULT_IMAGE_MODEL
from kinelm.data.paths.corpus import HEADER, PathCorpus, write_corpus
from kinelm.data.paths.generated import generate_crowd
from kinelm.data.paths.rationales import write_rationales
from kinelm.data.paths.tracks import Tracks, resample
from kinelm.data.questions import Asker, VisionLanguageModel
from kinelm.errors import KineLMError
from kinelm.files import copy_folder
from kinelm.io.paths import read_paths
from kinelm.io.video import read_video
from kinelm.records.clip import SPLITS
from kinelm.records.paths import Paths

_TABLES, _VIDEOS = (".txt", ".csv", ".tsv", ".tum"), (".mp4", ".mov", ".mkv", ".avi", ".webm")
Scenes = dict[str, dict[str, Tracks]]


@dataclass
class PathPlan:
    """A corpus of paths, from files of paths, from the heads in a corpus of motion, or generated.

    Files lie in the folders `train`, `val` and `test`, or else are all for training. A video that has the name
    of a file of one walker is their view, from the file's first row on.

    Attributes:
        interval: Seconds from one point to the next.
        generate: Crowds to generate when no data is given. Zero makes data required.
        image_model: Gives the features of videos.
        rationale_model: A vision-language model that words rationales for training paths with a video.
            All other windows get theirs by rule.
        rationale_every: It words one window in so many.
        observed, steps: The size of those windows.
        up, time_unit, rate: As in `read_paths`.
    """

    interval: float = 0.4
    generate: int = 0
    image_model: str = DEFAULT_IMAGE_MODEL
    rationale_model: str | None = None
    rationale_every: int = 10
    observed: int = 8
    steps: int = 12
    up: str | None = None
    time_unit: str | None = None
    rate: float | None = None

    def __post_init__(self) -> None:
        if not 0.01 <= self.interval <= 60 or self.rationale_every < 1:
            raise KineLMError(
                "data.interval must be from 0.01 to 60 seconds, and rationale_every at least 1."
            )

    @property
    def needs(self) -> str | None:
        return None if self.generate else "a folder of ETH/UCY, TUM or CSV files, or a corpus"

    def fingerprint(self, corpus: Path) -> str:
        return "".join(split["fingerprint"] for split in PathCorpus(corpus).splits.values())

    def has_validation(self, corpus: Path) -> bool:
        return "val" in PathCorpus(corpus).splits

    def prepare(self, source: Path | None, out: Path) -> None:
        if source is None:
            scenes: Scenes = {"train": {}, "val": {}}
            for seed in range(self.generate + 1):
                crowd = generate_crowd(seed)
                scenes["train" if seed else "val"][crowd.name] = resample(crowd, self.interval, 0)
            write_corpus(out, scenes, self.interval, generated=("paths",))
        elif (source / HEADER).exists():
            if (interval := PathCorpus(source).interval) != self.interval:
                raise KineLMError(
                    f"{source} steps by {interval} s, and the recipe by {self.interval} s. "
                    f"Give the files that it was made from, or --set data.interval={interval}."
                )
            if source.resolve() != out.resolve():
                copy_folder(source, out)
        elif (source / "corpus.json").exists():
            self._from_heads(motion.Corpus(source), out)
        else:
            self._from_files(source, out)

    def _from_heads(self, corpus: motion.Corpus, out: Path) -> None:
        scenes: Scenes = {split: {} for split in SPLITS}
        generated = set()
        for clip in corpus.clips():
            head = clip.frames()[:, motion.POINT_POSITIONS][:, :2]
            if (seen := np.flatnonzero(np.isfinite(head).all(1))).size:
                tracks = resample(Paths.of(seen / motion.RATE, head[seen], clip.name), self.interval, 0)
                if "video" in clip.streams:
                    tracks = tracks.with_video(clip.stream("video"), 0, self.interval)
                scenes[clip.split][f"{clip.source}/{clip.name}"] = tracks
                generated |= {{"motion": "paths"}.get(part, part) for part in clip.generated}
        filming = corpus.folder / "filming.json"
        image_model = (
            json.loads(filming.read_bytes())["image_model"] if filming.exists() else self.image_model
        )
        write_corpus(out, scenes, self.interval, image_model, tuple(sorted(generated & {"paths", "video"})))

    def _from_files(self, source: Path, out: Path) -> None:
        folders = {split: source / split for split in SPLITS if (source / split).is_dir()} or {
            "train": source
        }
        files = {split: _files(folder, _TABLES) for split, folder in folders.items()}
        if not files.get("train"):
            inner = next((path.parent for path in sorted(source.glob("*/train"))), None)
            remedy = f"Give one fold, such as {inner}." if inner else f"They end in {', '.join(_TABLES)}."
            raise KineLMError(f"{source} has no files of paths to train on. {remedy}")
        videos = {
            v.with_suffix(""): v
            for paths in files.values()
            if paths
            for v in _files(paths[0].parent, _VIDEOS)
        }
        filmed = any(path.with_suffix("") in videos for path in files["train"])
        ask = VisionLanguageModel(self.rationale_model) if self.rationale_model and filmed else None
        scenes = {
            split: {
                path.name: self._scene(
                    path, videos.get(path.with_suffix("")), ask if split == "train" else None
                )
                for path in paths
            }
            for split, paths in files.items()
        }
        write_corpus(out, scenes, self.interval, self.image_model, ("rationales",) * (ask is not None))

    def _scene(self, path: Path, film: Path | None, ask: Asker | None) -> Tracks:
        paths = read_paths(path, self.up, self.time_unit, self.rate)
        tracks = resample(paths, self.interval, paths.time.min())
        if film is None:
            return tracks
        if len(paths.walkers) > 1:
            raise KineLMError(
                f"{film} must be one walker's view, and {path} has {len(paths.walkers)}. Move it away."
            )
        video = read_video(film)
        tracks = tracks.with_video(video_features(video, self.image_model), 0, self.interval)
        if ask is None:
            return tracks
        size = self.interval, self.observed, self.steps, self.rationale_every
        return replace(tracks, rationales=write_rationales(tracks, video, ask, *size))


def _files(source: Path, suffixes: tuple[str, ...]) -> list[Path]:
    found = sorted(source.iterdir()) if source.is_dir() else [source]
    return [path for path in found if path.suffix.lower() in suffixes and not path.name.startswith(".")]
