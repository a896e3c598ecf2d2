# The causal refiner, which gives a stream its current body.
model:
  class_path: kinelm.models.Refiner
  init_args:
    width: 128
    causal: true
    symmetric: false
    guess_after: 3
    other_rigs: [accad, reactidle, cmu/bvh-daz, cmu/bvh-3dsmax]
data:
  class_path: kinelm.data.WindowData
  init_args:
    corpus: runs/small/corpus
    batch_size: 32
    length_power: 0.6
    earliest: 4.0
    subject_balance: 0.5
    workers: 1
    augmentation: {proportions: 0.04, posture: 1.0, other_arms: 0.2, drop_trackers: 0.35, join: 0.25}
trainer:
  default_root_dir: runs/small/live
  max_steps: 2200
  gradient_clip_val: 1.0
  val_check_interval: 0.25
