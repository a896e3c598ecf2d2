"""What every importer does around its clips: show progress, skip what is bad, and say so."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from tqdm.auto import tqdm

from kinelm.data.corpus import Corpus
from kinelm.errors import KineLMError
from kinelm.records import Clip

_LISTED = 20


@dataclass
class ImportReport:
    """The outcome of an import.

    Attributes:
        added: The number of clips stored.
        skipped: The name of each thing left out, with the reason.
        notes: What else the user should know.
    """

    added: int = 0
    skipped: list[tuple[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        lines = [f"Added {self.added} clips and skipped {len(self.skipped)}."]
        lines += [f"Skipped {name}: {reason}" for name, reason in self.skipped[:_LISTED]]
        if len(self.skipped) > _LISTED:
            lines.append(f"Skipped {len(self.skipped) - _LISTED} more.")
        return "\n".join(lines + self.notes)


def import_clips(
    jobs: Iterable[tuple[str, Callable[[], Clip]]], out: str | Path, label: str, total: int | None = None
) -> ImportReport:
    """Add to the corpus `out` the clip that each named job makes. One that raises KineLMError is skipped.

    Raises:
        KineLMError: If no clip was added. `label` names the source there and in the progress bar.
    """
    report, seen = ImportReport(), set()
    if Path(out, "corpus.json").exists():
        Corpus(out)  # A damaged or newer one is no fault of any clip.
    for name, make in tqdm(jobs, label, total, unit="clip", disable=None):
        try:
            if name in seen:
                raise KineLMError("an earlier clip has the same name. Rename one.")
            clip = make()
            Corpus(out, create=True).add(clip)
            seen.add(name)
            report.added += 1
        except KineLMError as error:
            report.skipped.append((name, str(error)))
    if not report.added:
        reason = (
            f"The first of {len(report.skipped)} failed with: {report.skipped[0][1]}"
            if report.skipped
            else ""
        )
        raise KineLMError(f"{label}: holds no clip that can be read. {reason}".strip())
    return report
