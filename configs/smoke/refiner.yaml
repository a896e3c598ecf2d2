# The refiner, which corrects the decoded past from the measurements. The paper has none.
model:
  class_path: kinelm.training.RefinerTrainer
  init_args:
    model:
      class_path: kinelm.models.MotionLM
      init_args:
        init_from: [runs/smoke/stage3/last.ckpt]
        refiner:
          class_path: kinelm.models.Refiner
          init_args: {width: 32, dilations: [1, 4]}
    warmup_steps: 0
data:
  class_path: kinelm.data.WindowData
  init_args:
    corpus: runs/smoke/corpus
    batch_size: 4
trainer:
  default_root_dir: runs/smoke/refiner
  max_steps: 8
  log_every_n_steps: 1
  limit_val_batches: 1
