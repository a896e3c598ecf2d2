# Joins the other parts to the model, and teaches the refiner to use the past that the model decodes.
model:
  class_path: kinelm.training.RefinerTrainer
  init_args:
    model:
      class_path: kinelm.models.MotionLM
      init_args:
        init_from:
          - runs/smoke/stage3/last.ckpt
          - runs/smoke/tracker/last.ckpt
          - runs/smoke/live/last.ckpt
          - runs/smoke/pathfinder/last.ckpt
          - runs/smoke/evaluator/last.ckpt
        sentences: 2
data:
  class_path: kinelm.data.WindowData
  init_args:
    corpus: runs/smoke/corpus
    batch_size: 4
trainer:
  default_root_dir: runs/smoke/refiner
  max_steps: 4
  log_every_n_steps: 1
  limit_val_batches: 1
