"""Writes `takes/`, a folder of generated BVH files with both optional tables. Lay out your own like it."""

from pathlib import Path

import pandas as pd

from kinelm.data.generated import generate
from kinelm.io.bvh import write_bvh

TAKES = {
    "take1": ("train", [("walk", 5), ("left", 6)]),
    "take2": ("train", [("stand", 5), ("wave", 6)]),
    "take3": ("train", [("jump", 5), ("right", 6)]),
    "take4": ("val", [("wave", 5), ("walk", 6)]),
}

folder, index, captions = Path("takes"), [], []
for trial, (split, script) in TAKES.items():
    motion, sentences = generate(script)
    write_bvh(motion, folder / f"{trial}.bvh")
    index.append({"trial": trial, "split": split})
    captions += [{"trial": trial, "start_s": s.start, "end_s": s.end, "caption": s.text} for s in sentences]
pd.DataFrame(index).to_csv(folder / "index.csv", index=False)
pd.DataFrame(captions).to_csv(folder / "captions.csv", index=False)
print(f"Wrote {len(index)} takes to {folder}/")
