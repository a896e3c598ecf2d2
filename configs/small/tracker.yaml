# The refiner alone, on measurements only. That is fast, since nothing is decoded. The paper has no refiner.
model:
  class_path: kinelm.models.Refiner
  init_args:
    width: 192
    dilations: [1, 2, 4, 8, 1, 2]
    guess_after: 3
    other_rigs: [accad, reactidle, cmu/bvh-daz, cmu/bvh-3dsmax]
    dropout: 0.15
    weight_decay: 0.25
data:
  class_path: kinelm.data.WindowData
  init_args:
    corpus: runs/small/corpus
    batch_size: 48
    length_power: 0.6
    earliest: 4.0
    subject_balance: 0.5
    workers: 1
    augmentation: {proportions: 0.04, posture: 1.0, other_arms: 0.3, drop_trackers: 0.35, join: 0.25}
trainer:
  default_root_dir: runs/small/tracker
  max_steps: 6000
  gradient_clip_val: 1.0
  val_check_interval: 0.1
