# A GRU from head and wrists to the body. After data.yaml.
model:
  class_path: kinelm.baselines.RecurrentRegressor
trainer:
  default_root_dir: runs/comparisons/recurrent
