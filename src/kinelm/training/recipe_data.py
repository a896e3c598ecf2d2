"""Makes a recipe's corpus from whatever `--data` names."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Protocol

from kinelm.data.corpus import Corpus, summarise
from kinelm.errors import KineLMError
from kinelm.files import copy_folder

#: The file in which a recipe notes how far each of its folders has come.
STATE = "state.json"
#: The dataclass that reads a recipe's `data` section, by the section's `kind`.
_KINDS = {
    "motion": "kinelm.training.recipe_data:MotionPlan",
    "groups": "kinelm.data.groups.plan:GroupPlan",
    "waypoints": "kinelm.data.paths.plan:PathPlan",
}


class Plan(Protocol):
    """The `data` section of a recipe."""

    @property
    def needs(self) -> str | None:
        """What `--data` must name, or None if the plan can do without."""

    def prepare(self, source: Path | None, out: Path) -> None:
        """Build the corpus at `out`. The source is only read."""

    def fingerprint(self, corpus: Path) -> str:
        """Changes whenever the corpus's content does."""

    def has_validation(self, corpus: Path) -> bool: ...


def plan_of(section: dict[str, Any]) -> Plan:
    settings = dict(section)
    if (kind := settings.pop("kind", "motion")) not in _KINDS:
        raise KineLMError(f"A recipe's data.kind is one of {', '.join(_KINDS)}, not {kind!r}.")
    plan = resolve_name(_KINDS[kind])
    if unknown := settings.keys() - {setting.name for setting in fields(plan)}:
        raise KineLMError(f"A recipe's data section has no setting {min(unknown)!r}.")
    return plan(**settings)


@dataclass
class MotionPlan:
    """A corpus of single people's motion.

    Attributes:
        generate: Clips to generate when no data is given. Zero makes data required.
        sets: Sub-folders of the data to import, with their weights. If it has any of these, it is read
            for them alone, so that a test-only set beside them is never trained on.
        rooms: Rooms to generate around each clip that has no scan.
        image_model: Gives video and lifted features, from recorded frames or else from rendered ones.
        filmed_clips: The most clips per split to render. None is all.
        question_model: A vision-language model that writes questions about recorded frames.
    """

    generate: int = 0
    sets: dict[str, float] = field(default_factory=dict)
    rooms: int = 0
    image_model: str | None = None
    filmed_clips: dict[str, int] | None = None
    question_model: str | None = None

    @property
    def needs(self) -> str | None:
        return None if self.generate else "a folder of BVH files, raw Nymeria, or a corpus"

    def fingerprint(self, corpus: Path) -> str:
        return summarise(Corpus(corpus).clips())["fingerprint"]

    def has_validation(self, corpus: Path) -> bool:
        return bool(Corpus(corpus).clips("val"))

    def prepare(self, source: Path | None, out: Path) -> None:
        if source is None:
            from kinelm.data.generated import generate_corpus

            generate_corpus(out, self.generate)
        elif (source / "corpus.json").exists():
            if source.resolve() != out.resolve():
                copy_folder(Corpus(source).folder, out, without=STATE)
        elif any(source.glob("body/xdata.npz")) or any(source.glob("*/body/xdata.npz")):
            from kinelm.data.importers.nymeria import prepare_nymeria

            print(prepare_nymeria(source, out, features=self.image_model, questions=self.question_model))
        else:
            from kinelm.data.importers.bvh import prepare_bvh

            found = {source / name: weight for name, weight in self.sets.items() if (source / name).is_dir()}
            for folder, weight in (found or {source: 1.0}).items():
                print(prepare_bvh(folder, out, weight=weight))
        if not Corpus(out).clips("train"):
            raise KineLMError(f"{source} has no clips in the train split.")
        if self.rooms:
            from kinelm.data.rooms import furnish_corpus

            furnish_corpus(out, self.rooms)
        if self.image_model and any("scenes" in clip.generated for clip in Corpus(out).clips()):
            from kinelm.data.rooms.filming import film_corpus

            film_corpus(out, self.image_model, max_clips=self.filmed_clips)
