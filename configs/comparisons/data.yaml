# The data and the trainer of every method here that is not the composite. Give it before the method's own file.
# benchmarks/accuracy.py gives this `length_power`, `earliest` and `augmentation` to every method, the composite too.
evaluation:
  during_fit: false
data:
  class_path: kinelm.data.WindowData
  init_args:
    corpus: runs/small/corpus
    batch_size: 32
    length_power: 0.7
    earliest: 0.5
    augmentation: {drop_inputs: 0.5}
trainer:
  max_steps: 3000
  gradient_clip_val: 1.0
  val_check_interval: 0.25
