# EgoLM's forecast from the true past motion. After data.yaml; it needs no fit of its own.
model:
  class_path: kinelm.baselines.Separate
  init_args:
    init_from: [runs/comparisons/egolm/last.ckpt]
    past: recorded
trainer:
  default_root_dir: runs/comparisons/egolm-true-past
