# One pose, at the measured head. After data.yaml.
model:
  class_path: kinelm.baselines.MeanPose
trainer:
  default_root_dir: runs/comparisons/mean-pose
  max_steps: 300
