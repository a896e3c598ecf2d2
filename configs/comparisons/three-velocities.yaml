# Damped, constant and zero velocity as three modes. After data.yaml; it needs no fit of its own.
model:
  class_path: kinelm.baselines.ConstantVelocity
  init_args:
    init_from: runs/comparisons/recurrent/last.ckpt
    fades: [1.0, null, 0.0]
trainer:
  default_root_dir: runs/comparisons/three-velocities
