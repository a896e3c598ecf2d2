# The refiner alone, on measurements only. That is fast, since nothing is decoded. The paper has no refiner.
model:
  class_path: kinelm.models.RefinerEnsemble
  init_args:
    members:
      - class_path: kinelm.models.Refiner
        init_args:
          <<: &shared
            width: 128
            dilations: [1, 2, 4, 1, 2, 4, 1, 2]
            gated: true
            guess_after: 4
            other_rigs: [accad, reactidle, cmu/bvh-daz, cmu/bvh-3dsmax]
            detail: 0.4
          attention: true
      - class_path: kinelm.models.Refiner
        init_args: {<<: *shared, stances: true, dropout: 0.05}
data:
  class_path: kinelm.data.WindowData
  init_args:
    corpus: runs/small/corpus
    batch_size: 32
    length_power: 0.6
    earliest: 4.0
    subject_balance: 0.5
    workers: 1
    augmentation: {proportions: 0.04, posture: 1.0, other_arms: 0.25, device_error: 0.4, drop_trackers: 0.3, join: 0.25}
trainer:
  default_root_dir: runs/small/tracker
  max_steps: 4000
  gradient_clip_val: 1.0
  val_check_interval: 0.1
