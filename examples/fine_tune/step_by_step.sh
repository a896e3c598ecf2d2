#!/usr/bin/env bash
# Fine-tunes the bundled model on a folder of BVH files: bash step_by_step.sh takes
# `kinelm recipe finetune --data takes --out runs/finetune` does the training in one command.
# The configs/ paths work from any folder, because KineLM ships them.
set -euo pipefail

kinelm prepare bvh "$1" --out runs/finetune/corpus --rooms 1

# The figures to beat.
kinelm validate --config configs/finetune/report.yaml --model.init_from '[bundled]' \
    --trainer.default_root_dir runs/finetune/before

# Any setting can be overridden. The run's config.yaml records them all.
kinelm fit --config configs/finetune/stage2.yaml --data.batch_size 8 --trainer.max_steps 100

# Resume after Ctrl-C or a crash or, as here, train for longer.
kinelm fit --config runs/finetune/stage2/config.yaml --ckpt_path last --trainer.max_steps 200

kinelm fit --config configs/finetune/refiner.yaml
kinelm export runs/finetune/refiner/last.ckpt --out runs/finetune/model
kinelm validate --config configs/finetune/report.yaml
