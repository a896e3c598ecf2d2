"""`kinelm score`: any program's predictions against BVH files or a corpus."""

import json
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from kinelm.errors import KineLMError
from kinelm.files import staged

_HEADLINES = (
    "tracking/JPE",
    "tracking/APE",
    "forecast/JPE",
    "forecast/FDE",
    "past/ROUGE-L",
    "future/ROUGE-L",
)


def add_arguments(command: ArgumentParser) -> None:
    command.add_argument(
        "predictions", type=Path, help="a motion.npz, or a folder of TRIAL/motion.npz or TRIAL.npz files"
    )
    command.add_argument("truth", type=Path, help="a BVH file, a folder or archive of them, or a corpus")
    command.add_argument(
        "--against", type=Path, metavar="PREDICTIONS", help="also give paired differences to these"
    )
    command.add_argument(
        "--split", choices=("train", "val", "test"), help="of a corpus (default: every clip)"
    )
    command.add_argument("--evaluator", help="a trained motion-text evaluator, for FID and R-precision")
    command.add_argument("--sentence-model", help="a sentence-transformers model, for SBERT")
    command.add_argument(
        "--out", type=Path, metavar="JSON", help="write every figure and interval to this file"
    )
    rig = command.add_argument_group("BVH files, where these are not found by themselves")
    rig.add_argument("--joint-map", metavar="FILE", help="joint names by role")
    rig.add_argument("--units", help="such as cm")
    rig.add_argument("--up", help="the up axis, such as y")


def run(
    predictions: Path,
    truth: Path,
    against: Path | None = None,
    evaluator: str | None = None,
    sentence_model: str | None = None,
    out: Path | None = None,
    **options: Any,
) -> None:
    import torch

    from kinelm.metrics import Report, format_tables
    from kinelm.metrics.evaluator import load_evaluator
    from kinelm.metrics.intervals import difference, estimate
    from kinelm.metrics.recordings import score_files

    if out is not None and (out.is_dir() or out.suffix.lower() != ".json" or out.name == "result.json"):
        raise KineLMError(f"--out {out} must name a .json file of its own, such as scores.json.")
    report = Report(load_evaluator(evaluator, "--evaluator") if evaluator else None, sentence_model)
    with torch.no_grad():
        scores = score_files(predictions, truth, report, **options)
        other = score_files(against, truth, report, **options) if against else None
    if not scores.values:
        raise KineLMError(
            f"{predictions} has only forecasts from the trials' ends, which have no truth. Start earlier."
        )
    found = {"intervals": {key: estimate(key, scores.totals) for key in scores.totals}}
    if other is not None:
        found["differences"] = {key: difference(key, scores.totals, other.totals) for key in scores.totals}

    print(format_tables(scores.values))
    for name, title in (
        ("intervals", "95% intervals over trials"),
        ("differences", f"Less {against}, paired"),
    ):
        if lines := [
            _line(key, e) for key, e in found.get(name, {}).items() if e and key.endswith(_HEADLINES)
        ]:
            print("", title, *lines, sep="\n")
    print(
        f"\nScored {len(scores.trials)} of {len(scores.trials) + len(scores.unpredicted)} trials. The past "
        f"covers {scores.seconds_tracked:.0f} of their {scores.seconds:.0f} s."
    )
    if "world/forecast/JPE" not in scores.values:
        print("No forecast has a true future. With `kinelm run`, give an --at before the trial's end.")
    if out is not None:
        result = {"metrics": scores.values, "trials": scores.trials, "unpredicted": scores.unpredicted}
        for name, estimates in found.items():
            result[name] = {key: e._asdict() for key, e in estimates.items() if e}
        with staged(out) as scratch:
            scratch.write_text(json.dumps({"format": 1} | result, indent=1), encoding="utf-8")


def _line(key: str, found: Any) -> str:
    digits = 3 if key.startswith("text/") else 1
    spread = "one trial" if found.low is None else f"{found.low:.{digits}f} to {found.high:.{digits}f}"
    return f"{key:32}{found.value:9.{digits}f}  ({spread})"
