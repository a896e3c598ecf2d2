#!/usr/bin/env bash
#SBATCH --job-name=kinelm
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=8
#SBATCH --gpus-per-node=8
#SBATCH --cpus-per-task=8
#SBATCH --time=24:00:00
#SBATCH --requeue

# Ego3DLM at the paper's size under SLURM. Work in a folder that all nodes see, and prepare the data first:
#
#   kinelm recipe paper --data /data/nymeria --out runs/paper --until data
#   sbatch slurm.sbatch
#
# A job that is requeued, or submitted again after its time limit, carries on from the last checkpoint.
set -euo pipefail

# Lightning takes ranks and addresses from SLURM. It needs one task for each GPU.
machines=(
    --config configs/cluster/ddp.yaml
    --trainer.num_nodes "$SLURM_JOB_NUM_NODES"
    --trainer.devices "$SLURM_NTASKS_PER_NODE"
)

for stage in tokenizer evaluator judge stage1 stage2 stage3; do
    srun kinelm fit --config "configs/paper/$stage.yaml" "${machines[@]}" --ckpt_path last
done
kinelm export runs/paper/stage3/last.ckpt --out runs/paper/model
srun kinelm validate --config configs/paper/report.yaml "${machines[@]}"
