# Futures and sentences. The motion tokenizer and the refiners stay as they are.
model:
  class_path: kinelm.models.MotionLM
  init_args:
    init_from: [bundled]
    learning_rate: 1.0e-4  # a higher one learns faster, but overfits a small data set's sentences sooner
    warmup_steps: 20
    corruption: 0.3
evaluation:
  during_fit: false  # val/loss is still logged
data:
  class_path: kinelm.data.WindowData
  init_args:
    corpus: runs/finetune/corpus
    batch_size: 16
trainer:
  default_root_dir: runs/finetune/stage2
  max_steps: 300
  gradient_clip_val: 1.0
  log_every_n_steps: 10
  val_check_interval: 0.25
