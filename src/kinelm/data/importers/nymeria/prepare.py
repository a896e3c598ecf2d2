"""Many sequences into one corpus: in parallel, in shards, and carrying on after an interruption."""

import json
import multiprocessing
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import asdict
from functools import partial
from pathlib import Path

import torch
from tqdm.auto import tqdm

from kinelm.data.corpus import Corpus
from kinelm.data.image_models import DEFAULT_IMAGE_MODEL
from kinelm.data.importers.nymeria.sequence import read_sequence
from kinelm.data.importers.nymeria.settings import SOURCE, Settings, names
from kinelm.data.importers.nymeria.split import Entry, choose_split, read_entry, read_object, read_split
from kinelm.data.importers.nymeria.surroundings import region_finder
from kinelm.data.importers.report import ImportReport
from kinelm.data.questions import write_questions
from kinelm.errors import KineLMError
from kinelm.files import staged
from kinelm.io.nymeria.narration import narration_files

SPLIT_FILE = "nymeria-split.json"
_SIGNS = ("metadata.json", "body", "recording_head")
_NOTES_SHOWN = 20

Job = Callable[[], ImportReport]


def prepare_nymeria(
    source: str | Path,
    out: str | Path,
    *,
    workers: int = 1,
    shard: str = "1/1",
    features: str | None = DEFAULT_IMAGE_MODEL,
    segmenter: str | None = None,
    questions: str | None = None,
    weight: float = 1.0,
    frame_rate: float = 2.0,
    prior_scan: bool = False,
    max_points: int = 50_000,
    narration: str | Iterable[str] = ("posture", "atomic"),
    allow_missing: str | Iterable[str] = (),
    split: str | Path | None = None,
) -> ImportReport:
    """Add raw Nymeria sequences to a corpus. Those already there with the same settings are left alone.

    Args:
        source: A folder of sequences as downloaded, or one sequence.
        workers: Sequences prepared at once, each in its own process.
        shard: "i/n" prepares every n-th sequence, starting with the i-th, counted from 1.
        features: The image model, as `load_image_model` names it. None or "none" reads no video.
        segmenter: A Mask2Former, as a hub id or a folder. None lifts the image model's patches.
        questions: A vision-language model that writes questions about the scene from a frame every 5 s.
        weight: How often training draws these clips, relative to others.
        frame_rate: RGB frames used per second.
        prior_scan: Give each window the features of the whole recording, its future included.
        max_points: Points kept of each cloud.
        narration: Kinds of text to store: posture, arms, legs, attention, atomic or activity.
        allow_missing: Keep sequences whose wrists, narration, points or video are absent or unusable.
        split: A JSON file that gives locations their split, such as another corpus's nymeria-split.json.
    """
    source, out = Path(source), Path(out)
    features = None if str(features).lower() == "none" else features
    kinds = names(narration)
    settings = Settings(
        features,
        segmenter,
        questions,
        weight,
        frame_rate,
        prior_scan,
        max_points,
        kinds,
        names(allow_missing),
    )
    if workers < 1:
        raise KineLMError(f"--workers is {workers}, and must be at least 1.")
    folders = find_sequences(source)
    mine, report, entries = _shard(folders, shard), ImportReport(), {}
    for folder in folders:
        try:
            entries[folder] = read_entry(folder, bool(narration_files(folder, kinds)))
        except KineLMError as error:
            report.skipped += [(folder.name, str(error))] if folder in mine else []
    splits = _splits(list(entries.values()), out, split)
    if features:
        region_finder(features, segmenter)  # A wrong name fails here, and a download happens once.
    if questions:
        write_questions([], questions)
    if entries:
        Corpus(out, create=True)
        _write_json(out / SPLIT_FILE, splits)
    ready = [
        (folder, entries[folder], splits[entries[folder].location]) for folder in mine if folder in entries
    ]
    jobs: list[Job] = [
        partial(_add, folder, entry, part, settings, out)
        for folder, entry, part in ready
        if not _done(folder, part, settings, out)
    ]
    for outcome in tqdm(_run(jobs, workers), str(source), len(jobs), unit="sequence", disable=None):
        report.added += outcome.added
        report.skipped += outcome.skipped
        report.notes += outcome.notes
    if mine and len(report.skipped) == len(mine):
        reason = f"The first of {len(mine)} failed with: {report.skipped[0][1]}"
        raise KineLMError(f"{source}: holds no sequence that can be read. {reason}")
    if len(report.notes) > _NOTES_SHOWN:
        report.notes[_NOTES_SHOWN:] = [
            f"{len(report.notes) - _NOTES_SHOWN} more notes are in {out / SOURCE}."
        ]
    if len(jobs) < len(ready):
        report.notes.append(f"Sequences that were already prepared: {len(ready) - len(jobs)}.")
    counts = ", ".join(f"{count} {name}" for name, count in sorted(Counter(splits.values()).items()))
    report.notes.append(f"Locations: {counts}. The split is in {out / SPLIT_FILE}.")
    return report


def find_sequences(source: Path) -> list[Path]:
    """The sequence that `source` is, or those that it holds, by name."""
    if not source.is_dir():
        raise KineLMError(f"{source}: is not a folder. Give the folder that the Nymeria downloader filled.")
    for folders in (sorted(source.iterdir()), [source.resolve()]):
        if found := [folder for folder in folders if any((folder / sign).exists() for sign in _SIGNS)]:
            return found
    raise KineLMError(f"{source}: holds no Nymeria sequence, which is a folder with {', '.join(_SIGNS)}.")


def _shard(folders: list[Path], shard: str) -> list[Path]:
    match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", shard.strip())
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise KineLMError(f"--shard is {shard!r}, and must be i/n with i from 1 to n, such as 2/8.")
    return folders[int(match[1]) - 1 :: int(match[2])]


def _splits(entries: list[Entry], out: Path, given: str | Path | None) -> dict[str, str]:
    """A location never changes its split within one corpus, however many sequences arrive later."""
    settled = read_split(out / SPLIT_FILE) if (out / SPLIT_FILE).exists() else {}
    for location, split in (read_split(Path(given)) if given else {}).items():
        if settled.setdefault(location, split) != split:
            raise KineLMError(
                f"{given}: puts {location} in {split}, and {out} has it in {settled[location]}. Use a new "
                "--out."
            )
    return choose_split(entries, settled)


def _run(jobs: list[Job], workers: int) -> Iterator[ImportReport]:
    if (workers := min(workers, len(jobs))) <= 1:
        yield from (job() for job in jobs)
        return
    threads = (max(torch.get_num_threads() // workers, 1),)
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), torch.set_num_threads, threads)
    try:
        for future in [pool.submit(job) for job in jobs]:
            yield future.result()
    except BrokenProcessPool as error:
        raise KineLMError(
            "A worker stopped, most likely for lack of memory. Run again with fewer --workers: finished "
            "sequences are kept."
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)


def _add(folder: Path, entry: Entry, split: str, settings: Settings, out: Path) -> ImportReport:
    notes, added = list[str](), []
    try:
        for clip in read_sequence(folder, settings, split, entry.subject, notes):
            Corpus(out).add(clip)
            added.append(clip.name)
    except KineLMError as error:
        return ImportReport(skipped=[(folder.name, str(error))])
    receipt = {"settings": asdict(settings), "split": split, "clips": added, "notes": notes}
    _write_json(_receipt(folder, out), receipt)
    return ImportReport(len(added), notes=[f"{folder.name}: {note}" for note in notes])


def _done(folder: Path, split: str, settings: Settings, out: Path) -> bool:
    if not _receipt(folder, out).exists():
        return False
    receipt = read_object(_receipt(folder, out))
    same = receipt.get("settings") == asdict(settings) and receipt.get("split") == split
    return same and all(Corpus(out).has(SOURCE, name) for name in receipt["clips"])


def _receipt(folder: Path, out: Path) -> Path:
    return out / SOURCE / f"{folder.name}.json"


def _write_json(path: Path, content: object) -> None:
    with staged(path) as scratch:
        scratch.write_text(json.dumps(content, indent=1))
