#!/usr/bin/env bash
# Ego3DLM at the paper's size on one machine with 8 GPUs: bash eight_gpus.sh /data/nymeria
# Run it again to resume. Batch sizes are per GPU.
set -euo pipefail

kinelm recipe paper --data "$1" --out runs/paper --devices 8

# One stage again with other settings, here with the backbone sharded over the GPUs.
kinelm fit --config configs/paper/stage2.yaml --config configs/cluster/fsdp.yaml \
    --trainer.default_root_dir runs/paper/stage2-sharded --ckpt_path last
