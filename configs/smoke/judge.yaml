# The evaluator that reports are scored with. Its seed differs, so GRPO cannot have fitted to it.
seed_everything: 2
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
  default_root_dir: runs/smoke/judge
  max_steps: 8
  log_every_n_steps: 1
