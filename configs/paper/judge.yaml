# The evaluator that reports are scored with. Its seed differs, so GRPO cannot have fitted to it.
seed_everything: 2
model:
  class_path: kinelm.metrics.MotionTextEvaluator
  init_args:
    width: 512
    layers: 4
    embedding_dim: 256
    buckets: 32768
    learning_rate: 5.0e-4
    warmup_steps: 200
data:
  class_path: kinelm.data.WindowData
  init_args:
    corpus: runs/paper/corpus
    batch_size: 128
    augmentation: {device_error: 0, drop_trackers: 0}
trainer:
  default_root_dir: runs/paper/judge
  max_steps: 20000
