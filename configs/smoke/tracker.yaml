# The refiner alone, on measurements only. That is fast, since nothing is decoded. The paper has no refiner.
model:
  class_path: kinelm.models.Refiner
  init_args: {width: 32, dilations: [1, 4], guess_after: 1, other_rigs: [accad], warmup_steps: 0}
data:
  class_path: kinelm.data.WindowData
  init_args:
    corpus: runs/smoke/corpus
    batch_size: 4
    subject_balance: 0.5
    augmentation: {proportions: 0.04, posture: 1.0, other_arms: 0.3}
trainer:
  default_root_dir: runs/smoke/tracker
  max_steps: 8
  log_every_n_steps: 1
  limit_val_batches: 1
