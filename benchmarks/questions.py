"""How many of a vision-language model's questions pass the filter, on a folder of images.

python benchmarks/questions.py FOLDER [--frames 5] [--model ID] [--style paper] [--show]
"""

import argparse
import time
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image

from kinelm.data.question_rules import KINDS, fault, filter_questions, tidy
from kinelm.data.questions import DEFAULT_MODEL, VisionLanguageModel, draft_questions


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--frames", type=int, default=5, help="spread evenly over the sorted images")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--style", choices=["simple", "paper"], default="simple")
    parser.add_argument("--show", action="store_true", help="print every item and its fault")
    args = parser.parse_args()
    paths = sorted(path for path in args.folder.glob("*") if path.suffix.lower() in (".jpg", ".jpeg", ".png"))
    if not paths:
        parser.error(f"{args.folder} holds no JPEG or PNG images")
    paths = paths[:: max(1, len(paths) // args.frames)][: args.frames]
    ask, started = VisionLanguageModel(args.model), time.process_time()
    faults, kept = Counter(), Counter()
    for path in paths:
        drafts = [
            tidy(q) for q in draft_questions(np.array(Image.open(path).convert("RGB")), ask, args.style)
        ]
        faults.update(map(fault, drafts))
        kept.update(question.kind for question in filter_questions(drafts))
        for item in drafts if args.show else []:
            print(path.name, item.question, item.answer, fault(item) or "kept", sep=" | ", flush=True)
    print(f"{len(paths)} frames, {faults.total()} drafts, {kept.total()} kept")
    print("kept:", {kind: kept[kind] for kind in KINDS})
    print("dropped:", {reason: count for reason, count in faults.items() if reason})
    print(f"CPU time: {(time.process_time() - started) / len(paths):.1f} s a frame")


if __name__ == "__main__":
    main()
