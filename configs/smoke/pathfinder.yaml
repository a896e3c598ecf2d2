# Paths for the futures to follow. The paper has no pathfinder.
model:
  class_path: kinelm.models.Pathfinder
  init_args: {width: 32, paths: 4, warmup_steps: 0}
data:
  class_path: kinelm.data.WindowData
  init_args:
    corpus: runs/smoke/corpus
    batch_size: 4
trainer:
  default_root_dir: runs/smoke/pathfinder
  max_steps: 4
  log_every_n_steps: 1
  limit_val_batches: 1
