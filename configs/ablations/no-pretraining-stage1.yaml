# Stage I's networks, left as they were initialised. In the small recipe, Stage I is spatial pretraining alone.
# After configs/small/stage1.yaml. no-pretraining.yaml goes on from it.
model:
  init_args:
    learning_rate: 0.0
trainer:
  default_root_dir: runs/comparisons/no-pretraining-stage1
  max_steps: 1
  val_check_interval: 1.0
