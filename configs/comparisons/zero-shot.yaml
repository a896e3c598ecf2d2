# A vision-language model on the corpus's stream `frames`. After data.yaml; fit only picks style examples.
model:
  class_path: kinelm.baselines.ZeroShotNarrator
  init_args:
    language_model: Qwen/Qwen2.5-VL-7B-Instruct
data:
  init_args: {batch_size: 4}
trainer:
  default_root_dir: runs/comparisons/zero-shot
  max_steps: 8
  devices: 1
  gradient_clip_val: null
