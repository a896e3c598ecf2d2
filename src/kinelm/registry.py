"""Names for parts, by role. Built-in and plugin parts are imported when first asked for."""

import difflib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any, TypeVar

from kinelm.errors import KineLMError

T = TypeVar("T", bound=type)

#: Role -> package that answers for it. A role's entry-point group is `kinelm.<role>`.
ROLES = {
    "encoders": "kinelm.encoders",
    "tokenizers": "kinelm.tokenizers",
    "language_models": "kinelm.language",
    "evaluators": "kinelm.metrics",
    "models": "kinelm.models",
    "baselines": "kinelm.baselines",
    "trainers": "kinelm.training",
    "rewards": "kinelm.rewards",
}

_BUILT_IN = {
    "encoders": {
        "ThreePointMLP": "three_point",
        "CLIPVideoProjector": "video",
        "SceneQFormer": "scene",
        "GroupEncoder": "group.encoder",
        "HumanEncoder": "group.human",
        "InteractionSelector": "group.selector",
        "TempFormer": "group.temporal",
        "SocFormer": "group.social",
        "TSTalker": "group.talker",
        "Crosser": "group.crosser",
        "CrossTalker": "group.cross_talker",
        "PointEncoder": "points",
        "PointDecoder": "points",
        "NeighbourEncoder": "neighbours",
    },
    "tokenizers": {"PQVAE": "pqvae"},
    "language_models": {"CausalLM": "causal_lm"},
    "evaluators": {"MotionTextEvaluator": "evaluator"},
    "models": {
        "MotionLM": "composite",
        "Refiner": "refiner",
        "RefinerEnsemble": "ensemble",
        "Pathfinder": "pathfinder",
    },
    "baselines": {
        "MeanPose": "mean_pose",
        "RecurrentRegressor": "recurrent",
        "HoldStill": "extrapolation",
        "ConstantVelocity": "extrapolation",
        "NearestNeighbour": "nearest",
        "FIction": "fiction",
        "UniEgoMotion": "diffusion",
        "ZeroShotNarrator": "zero_shot",
        "Separate": "separate",
    },
    "trainers": {"GRPO": "grpo", "RefinerTrainer": "refining"},
    "rewards": {
        "MotionReward": "motion",
        "TextReward": "text",
        "MatchingReward": "matching",
        "FormatReward": "format",
        "CollisionReward": "collision",
        "FootSkatingReward": "foot_skating",
    },
}


class UnknownName(KineLMError, AttributeError):
    """No part has this name. Also an AttributeError, as module attribute look-up requires."""


@dataclass
class Entry:
    """One claim to a name: where the class lives and who provides it."""

    target: str
    origin: str
    loaded: type | None = None

    def means(self, cls: type) -> bool:
        """Whether this is the class. An entry point may name the package that re-exports it."""
        module, _, attribute = self.target.partition(":")
        return attribute == cls.__qualname__ and f"{cls.__module__}.".startswith(f"{module}.")


@cache
def entries(role: str) -> dict[str, list[Entry]]:
    """Every name of a role with its claims, without importing any. Two claims are a conflict."""
    if role not in ROLES:
        raise KineLMError(f"Unknown role {role!r}. The roles are {', '.join(ROLES)}.")
    table = {
        name: [Entry(f"{ROLES[role]}.{module}:{name}", "kinelm")] for name, module in _BUILT_IN[role].items()
    }
    for point in entry_points(group=f"kinelm.{role}"):
        target = "".join(point.value.partition("[")[0].split())
        table.setdefault(point.name, []).append(Entry(target, point.dist.name if point.dist else "?"))
    return table


def register(role: str, name: str | None = None) -> Callable[[T], T]:
    """Class decorator that makes a part available as `kinelm.<package of role>.<name>`."""

    def decorate(cls: T) -> T:
        key, target = name or cls.__name__, f"{cls.__module__}:{cls.__qualname__}"
        claims = entries(role).setdefault(key, [])
        if not claims:
            claims.append(Entry(target, cls.__module__))
        own = next((claim for claim in claims if claim.means(cls)), None)
        if own is None:
            raise KineLMError(f"{key!r} is already registered among the {role}, by {claims[0].origin}.")
        own.loaded = cls
        return cls

    return decorate


def resolve(role: str, name: str) -> Any:
    """The class registered under a name."""
    table = entries(role)
    if name not in table:
        near = difflib.get_close_matches(name, table, cutoff=0.5)
        hint = f"Did you mean {' or '.join(near)}?" if near else f"Known: {', '.join(table)}."
        raise UnknownName(f"No {name!r} among the {role}. {hint} A plugin must be installed to be found.")
    entry, *rivals = table[name]
    if rivals:
        origins = " and ".join(claim.origin for claim in table[name])
        raise KineLMError(f"{name!r} is registered among the {role} by {origins}. Uninstall or rename one.")
    if entry.loaded is None:
        try:
            found = resolve_name(entry.target)
        except (Exception, SystemExit) as error:
            entry.loaded = None  # Its decorator may have run before the import failed.
            raise KineLMError(f"{name} from {entry.origin} failed to load: {error!r}") from error
        if not isinstance(found, type):
            raise KineLMError(
                f"{name} from {entry.origin} is not a class. Its entry point must be module:Class."
            )
        entry.loaded = found
    return entry.loaded


def name_of(cls: type) -> tuple[str, str]:
    """Role and registered name of a class."""
    for role in ROLES:
        for name, claims in entries(role).items():
            if any(claim.loaded is cls or claim.means(cls) for claim in claims):
                return role, name
    raise KineLMError(f"{cls.__name__} is not registered, so it cannot be saved. Add @kinelm.register(role).")


def lookup(role: str) -> Callable[[str], Any]:
    """The module `__getattr__` of a role's package."""

    def attribute(name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return resolve(role, name)

    return attribute
