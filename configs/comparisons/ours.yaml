# Stage II with the refiner and the pathfinder, from three runs of configs/small. After data.yaml; not for fit.
model:
  class_path: kinelm.models.MotionLM
  init_args:
    init_from:
      - runs/comparisons/ours-stage2/last.ckpt
      - runs/comparisons/ours-tracker/last.ckpt
      - runs/comparisons/ours-pathfinder/last.ckpt
    brevity: 2.5
trainer:
  default_root_dir: runs/comparisons/ours
