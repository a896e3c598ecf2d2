# Scores the finished model. Give it to `kinelm validate` or `test`.
model:
  class_path: kinelm.models.MotionLM
  init_args:
    init_from: [runs/autotraces/model]
data:
  class_path: kinelm.data.paths.PathData
  init_args:
    corpus: runs/autotraces/corpus
    steps: 10
    goal_steps: 20
    batch_size: 16
trainer:
  default_root_dir: runs/autotraces/report
  logger: false
