# The tracked body. Only the refiner learns.
model:
  class_path: kinelm.training.RefinerTrainer
  init_args:
    model:
      class_path: kinelm.models.MotionLM
      init_args: {init_from: [runs/finetune/stage2/last.ckpt]}
    learning_rate: 1.0e-4
evaluation:
  during_fit: false
data:
  class_path: kinelm.data.WindowData
  init_args:
    corpus: runs/finetune/corpus
    batch_size: 16
trainer:
  default_root_dir: runs/finetune/refiner
  max_steps: 200
  gradient_clip_val: 1.0
  log_every_n_steps: 10
