# The recurrent regressor's last pose, held. After data.yaml; it needs no fit of its own.
model:
  class_path: kinelm.baselines.HoldStill
  init_args:
    init_from: runs/comparisons/recurrent/last.ckpt
trainer:
  default_root_dir: runs/comparisons/hold-still
