# The motion-text evaluator behind the matching reward.
seed_everything: 1
model:
  class_path: kinelm.metrics.MotionTextEvaluator
  init_args:
    width: 16
    layers: 1
    embedding_dim: 8
    buckets: 256
    warmup_steps: 0
data:
  class_path: kinelm.data.WindowData
  init_args:
    corpus: runs/smoke/corpus
    batch_size: 8
    augmentation: {device_error: 0, drop_trackers: 0}
trainer:
  default_root_dir: runs/smoke/evaluator
  max_steps: 8
  log_every_n_steps: 1
