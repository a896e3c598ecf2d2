"""Whether GRPO raises the held-out reward over Stage II, and whether a plugin moves what it rewards.

python benchmarks/grpo.py RUN [--seeds 0 1 2] [--out FILE]

RUN is a recipe's folder with Stages II and III. The example plugin must be installed. Every model answers the same
validation windows with the same random numbers, so differences are paired by window.
"""

import argparse
from pathlib import Path

import torch
import yaml
from reporting import finish

import kinelm
from kinelm import registry
from kinelm.data import WindowData
from kinelm.training import GRPO
from kinelm.training.launch import launch


def held_out(checkpoint, run, rewards):
    """Each validation window's mean total reward, and each reward's mean."""
    trainer = GRPO(kinelm.load(checkpoint), rewards)
    data = WindowData(str(run / "corpus"), batch_size=16)
    data.scene_view = trainer.policy.scene_view
    totals, means = [], []
    for batch in data.batches("val"):
        _, total, logs = trainer.roll_out(batch, batch.truth.ids.tolist())
        totals.append(total.mean(1))
        means += [[logs[f"reward/{reward.name}/mean"] for reward in rewards]] * len(batch)
    return torch.cat(totals), dict(
        zip((reward.name for reward in rewards), torch.tensor(means).mean(0).tolist(), strict=True)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--plugin-weight", type=float, default=5.0)
    parser.add_argument("--out")
    options = parser.parse_args()
    run, config = options.run, options.run / "stage3" / "config.yaml"
    settings = yaml.safe_load(config.read_text())
    plugin = {"class_path": "kinelm.rewards.StayUpright", "init_args": {"weight": 0.0}}
    rewards = [
        registry.resolve("rewards", entry["class_path"].rpartition(".")[2])(**entry.get("init_args", {}))
        for entry in (*settings["model"]["init_args"]["rewards"], plugin)
    ]
    with_plugin = [
        "--model.rewards+=kinelm.rewards.StayUpright",
        f"--model.rewards.weight={options.plugin_weight}",
    ]
    variants = {f"seed {seed}": [f"--seed_everything={seed}"] for seed in options.seeds} | {
        "plugin": with_plugin
    }

    before, means = held_out(run / "stage2" / "last.ckpt", run, rewards)
    result = {"windows": len(before), "stage2": {"total": before.mean().item(), **means}}
    for name, arguments in variants.items():
        folder = run / (
            "stage3" if name == f"seed {settings['seed_everything']}" else f"grpo-{name.replace(' ', '-')}"
        )
        if not (folder / "last.ckpt").exists():
            launch(
                [
                    "fit",
                    f"--config={config}",
                    f"--trainer.default_root_dir={folder}",
                    "--trainer.limit_val_batches=0",
                    *arguments,
                ]
            )
        after, means = held_out(folder / "last.ckpt", run, rewards)
        gain = after - before
        result[name] = {
            "total": after.mean().item(),
            "gain": gain.mean().item(),
            "gain_standard_error": gain.std().item() / len(gain) ** 0.5,
            **means,
        }
        print(name, result[name], flush=True)
    finish(result, options.out)


if __name__ == "__main__":
    main()
