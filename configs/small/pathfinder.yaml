# Paths for the futures to follow. The paper has no pathfinder.
model:
  class_path: kinelm.models.Pathfinder
data:
  class_path: kinelm.data.WindowData
  init_args:
    corpus: runs/small/corpus
    batch_size: 64
    workers: 1
    augmentation: {scale: 0.15, speed: 0.2, drop_trackers: 0.25}
trainer:
  default_root_dir: runs/small/pathfinder
  max_steps: 1200
  gradient_clip_val: 1.0
  val_check_interval: 0.25
