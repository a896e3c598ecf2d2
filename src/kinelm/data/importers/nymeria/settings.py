"""The choices that decide what a sequence becomes."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from kinelm.errors import KineLMError
from kinelm.io.nymeria.narration import KINDS

SOURCE = "nymeria"
#: What a sequence can do without, if the user says so.
OPTIONAL = ("wrists", "narration", "points", "video")


@dataclass(frozen=True)
class Settings:
    """See `prepare_nymeria`."""

    features: str | None
    segmenter: str | None
    questions: str | None
    weight: float
    frame_rate: float
    prior_scan: bool
    max_points: int
    narration: list[str]
    allow_missing: list[str]

    def __post_init__(self) -> None:
        for option, given, known in (
            ("narration", self.narration, KINDS),
            ("allow-missing", self.allow_missing, OPTIONAL),
        ):
            if unknown := [name for name in given if name not in known]:
                raise KineLMError(f"--{option} has {unknown[0]!r}, which is not one of {', '.join(known)}.")
        if not (0 < self.frame_rate <= 30 and self.max_points > 0):
            raise KineLMError("--frame-rate must be above 0 and at most 30, and --max-points above 0.")
        if not 0 < self.weight < float("inf"):
            raise KineLMError(f"--weight is {self.weight}, and must be a positive number.")
        if self.questions and not self.features:
            raise KineLMError("--questions reads the video, so --features must name an image model.")
        if not self.narration:
            raise KineLMError(f"--narration is empty, and must name one or more of {', '.join(KINDS)}.")

    @contextmanager
    def optional(self, part: str, notes: list[str]) -> Iterator[None]:
        """Turn the failure of a part into a note, if sequences may do without that part."""
        try:
            yield
        except KineLMError as error:
            if part not in self.allow_missing:
                other = " or --features none" if part == "video" else ""
                raise KineLMError(
                    f"{error} To keep the sequence, use --allow-missing {part}{other}."
                ) from error
            notes.append(f"kept without this: {error}")


def names(given: str | Iterable[str]) -> list[str]:
    """Names from a list, or from one string with commas."""
    return sorted({name.strip() for name in (given.split(",") if isinstance(given, str) else given)} - {""})
