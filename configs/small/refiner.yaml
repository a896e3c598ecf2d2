# The refiner, which corrects the decoded past from the measurements. The paper has none.
model:
  class_path: kinelm.training.RefinerTrainer
  init_args:
    model:
      class_path: kinelm.models.MotionLM
      init_args:
        init_from: [runs/small/stage3/last.ckpt]
        refiner:
          class_path: kinelm.models.Refiner
          init_args: {width: 192}
    drafted: 0.125
data:
  class_path: kinelm.data.WindowData
  init_args:
    corpus: runs/small/corpus
    batch_size: 32
trainer:
  default_root_dir: runs/small/refiner
  max_steps: 4000
  gradient_clip_val: 1.0
  val_check_interval: 0.25
  limit_val_batches: 4
