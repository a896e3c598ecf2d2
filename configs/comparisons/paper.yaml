# The paper's Stage II: no refiner or pathfinder, and samples as they come. After configs/small/stage2.yaml.
model:
  init_args:
    candidates: 0
trainer:
  default_root_dir: runs/comparisons/paper
