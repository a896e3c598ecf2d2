# Stage II with the refiner, the pathfinder and the critic, joined as in configs/small/refiner.yaml.
# After data.yaml; not for fit.
model:
  class_path: kinelm.models.MotionLM
  init_args:
    init_from:
      - runs/comparisons/ours-stage2/last.ckpt
      - runs/comparisons/ours-tracker/last.ckpt
      - runs/comparisons/ours-pathfinder/last.ckpt
      - runs/small/evaluator/last.ckpt
    sentences: 8
    opening: a person
    brevity: 2.0
trainer:
  default_root_dir: runs/comparisons/ours
