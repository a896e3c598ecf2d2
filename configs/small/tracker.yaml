# The refiner alone, on measurements only. That is fast, since nothing is decoded. The paper has no refiner.
model:
  class_path: kinelm.models.Refiner
  init_args: {width: 192, dropout: 0.15}
data:
  class_path: kinelm.data.WindowData
  init_args:
    corpus: runs/small/corpus
    batch_size: 32
trainer:
  default_root_dir: runs/small/tracker
  max_steps: 7000
  gradient_clip_val: 1.0
  val_check_interval: 0.1
