# After configs/small/tracker.yaml. The plain refiner, on the windows that every method gets and with no word of their rigs.
model:
  init_args: {guess_after: null, other_rigs: [], dropout: 0.2}
data:
  init_args: {batch_size: 24, subject_balance: 0.0}
trainer:
  default_root_dir: runs/comparisons/ours-tracker
