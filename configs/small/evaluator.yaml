# The motion-text evaluator behind the matching reward.
seed_everything: 1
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
  default_root_dir: runs/small/evaluator
  max_steps: 500
