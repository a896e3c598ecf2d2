# Scores the finished model. Give it to `kinelm validate` or `test`.
model:
  class_path: kinelm.models.MotionLM
  init_args:
    init_from: [runs/waypoints/model]
data:
  class_path: kinelm.data.paths.PathData
  init_args:
    corpus: runs/waypoints/corpus
    batch_size: 64
trainer:
  default_root_dir: runs/waypoints/report
  logger: false
