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
          - runs/small/evaluator/last.ckpt
        sentences: 8
        opening: a person
        brevity: 2.0
    learning_rate: 1.0e-5  # at 1.0e-4, the steps' noise costs more than the drafts give
data:
  class_path: kinelm.data.WindowData
  init_args:
    corpus: runs/small/corpus
    batch_size: 24
    length_power: 0.6
    earliest: 4.0
    subject_balance: 0.5
    augmentation: {proportions: 0.04, posture: 1.0, other_arms: 0.3, drop_trackers: 0.35, join: 0.25}
evaluation:
  during_fit: false
trainer:
  default_root_dir: runs/small/refiner
  max_steps: 100
  gradient_clip_val: 1.0
