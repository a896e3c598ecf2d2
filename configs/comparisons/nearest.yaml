# Poses, futures and captions of the most similar training windows. After data.yaml.
model:
  class_path: kinelm.baselines.NearestNeighbour
data:
  init_args: {batch_size: 96}
trainer:
  default_root_dir: runs/comparisons/nearest
  max_steps: 200
  val_check_interval: 1.0
