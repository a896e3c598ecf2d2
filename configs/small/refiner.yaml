# Joins the other parts to the model, and teaches the refiner to use the past that the model decodes.
model:
  class_path: kinelm.training.RefinerTrainer
  init_args:
    model:
      class_path: kinelm.models.MotionLM
      init_args:
        init_from:
          - runs/small/stage3/last.ckpt
          - runs/small/tracker/last.ckpt
          - runs/small/live/last.ckpt
          - runs/small/pathfinder/last.ckpt
        brevity: 2.5
data:
  class_path: kinelm.data.WindowData
  init_args:
    corpus: runs/small/corpus
    batch_size: 32
trainer:
  default_root_dir: runs/small/refiner
  max_steps: 300
  gradient_clip_val: 1.0
