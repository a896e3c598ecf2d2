# The evaluator that reports are scored with. Its seed differs, so GRPO cannot have fitted to it.
seed_everything: 2
model:
  class_path: kinelm.metrics.MotionTextEvaluator
  init_args:
    learning_rate: 2.0e-3
data:
  class_path: kinelm.data.WindowData
  init_args:
    corpus: runs/small/corpus
    batch_size: 64
    augmentation: {device_error: 0, drop_trackers: 0, join: 0}
trainer:
  default_root_dir: runs/small/judge
  max_steps: 500
