# After data.yaml. One plain refiner, on the windows that every method gets and with no word of their rigs.
model:
  class_path: kinelm.models.Refiner
  init_args: {width: 192, dilations: [1, 2, 4, 8, 1, 2], dropout: 0.2, weight_decay: 0.25}
data:
  init_args: {batch_size: 24}
trainer:
  default_root_dir: runs/comparisons/ours-tracker
  max_steps: 6000
