# The causal refiner, which gives a stream its current body.
model:
  class_path: kinelm.models.Refiner
  init_args: {width: 32, dilations: [1, 4], causal: true, warmup_steps: 0}
data:
  class_path: kinelm.data.WindowData
  init_args:
    corpus: runs/smoke/corpus
    batch_size: 4
trainer:
  default_root_dir: runs/smoke/live
  max_steps: 4
  log_every_n_steps: 1
  limit_val_batches: 1
