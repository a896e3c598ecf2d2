# The recurrent regressor's last pose, carried on. After data.yaml; it needs no fit of its own.
model:
  class_path: kinelm.baselines.ConstantVelocity
  init_args:
    init_from: runs/comparisons/recurrent/last.ckpt
trainer:
  default_root_dir: runs/comparisons/constant-velocity
