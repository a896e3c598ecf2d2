"""The data of a recipe about groups."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from tqdm.auto import tqdm

from kinelm.data.corpus import Corpus
from kinelm.data.generated import generate_corpus
from kinelm.data.groups.actions import repertoire
from kinelm.data.groups.asking import ACTION_QUESTION
from kinelm.data.groups.composing import SECONDS, compose
from kinelm.data.groups.corpus import Example, GroupCorpus
from kinelm.data.importers.bvh import prepare_bvh
from kinelm.data.importers.groups import GroupSet, prepare_groups
from kinelm.data.importers.report import ImportReport
from kinelm.errors import KineLMError
from kinelm.files import copy_folder
from kinelm.io.keypoints import Reading
from kinelm.records import Question
from kinelm.records.clip import SPLITS
from kinelm.records.keypoints import LAYOUTS


@dataclass
class GroupPlan:
    """A corpus of groups: a user's own as they are, or else groups composed from clips of single people.

    Attributes:
        compose: Groups to compose for each split, from that split's clips alone.
        sizes: People in a composed group. The sizes take turns.
        rate: Frames per second of composed groups.
        sets: Sub-folders of the data to import. If it has any of these, it is read for them alone.
        generate: Clips to generate when no data is given. Zero makes data required.
        features: The image model for videos in a user's own groups.
    """

    compose: dict[str, int] = field(default_factory=dict)
    sizes: list[int] = field(default_factory=lambda: [3, 4, 5, 6, 8, 12])
    rate: float = 4.0
    sets: list[str] = field(default_factory=list)
    generate: int = 0
    features: str | None = None
    seed: int = 0

    @property
    def needs(self) -> str | None:
        return None if self.generate else "a folder of groups with questions.csv, of BVH files, or a corpus"

    def fingerprint(self, corpus: Path) -> str:
        return GroupCorpus(corpus).summary()["fingerprint"]

    def has_validation(self, corpus: Path) -> bool:
        return bool(GroupCorpus(corpus).groups("val"))

    def prepare(self, source: Path | None, out: Path) -> None:
        if unknown := self.compose.keys() - set(SPLITS):
            raise KineLMError(
                f"data.compose counts groups for {', '.join(SPLITS)}, not for {min(unknown)!r}."
            )
        if source is not None and GroupCorpus(source).exists:
            if source.resolve() != out.resolve():
                # The sets make it a corpus, so they come last. Another recipe's notes beside them stay behind.
                for part in ("text", "sets"):
                    copy_folder(source / part, out / part)
        elif source is not None and any(path.name.lower() == "questions.csv" for path in source.glob("*")):
            print(prepare_groups(source, out, features=self.features))
        elif source is not None and (source / "corpus.json").exists():
            GroupCorpus(out).add("composed", self.composed(Corpus(source)), composed=True)
        else:
            self._from_files(source, GroupCorpus(out))
        if not GroupCorpus(out).groups("train"):
            raise KineLMError(f"{source} gives no groups in the train split.")

    def composed(self, singles: Corpus) -> Iterator[Example]:
        """A training group has every question that applies. Any other has one, so that kinds count equally."""
        for split, count in self.compose.items():
            if count and (clips := singles.clips(split)):
                seed = self.seed, SPLITS.index(split)
                made = compose(repertoire(clips), count, self.sizes, self.rate, seed, split == "train")
                for group, questions in tqdm(made, f"Composing {split}", count, unit="group", disable=None):
                    yield Example(group, questions, split)

    def _from_files(self, source: Path | None, corpus: GroupCorpus) -> None:
        named = [source / name for name in self.sets if (source / name).is_dir()] if source else []
        folders = named or ([source] if source else [])
        with tempfile.TemporaryDirectory() as singles:
            if source is None:
                generate_corpus(singles, self.generate)
            for folder in folders:
                print(prepare_bvh(folder, singles))
            corpus.add("composed", self.composed(Corpus(singles)), composed=True)
        for folder in folders:
            if folder.is_dir() and (recorded := GroupSet(folder)).company:
                corpus.add(f"{folder.name} pairs", self._pieces(recorded))

    def _pieces(self, recorded: GroupSet) -> Iterator[Example]:
        """People who were recorded together, cut to the length of composed groups. Each does what the index says."""
        for whole, (told, *_), split in recorded.examples(Reading(), ImportReport(), fewest_files=2):
            group = whole.in_layout(LAYOUTS["body13"])
            first, last = group.time[[0, -1]]
            questions = [
                Question(ACTION_QUESTION.format(name), told.answer, "recorded") for name in group.names
            ]
            for start in np.arange(first, max(last - SECONDS, first + 1e-3), 1.0):
                yield Example(group.at_rate(self.rate, start, min(start + SECONDS, last)), questions, split)
