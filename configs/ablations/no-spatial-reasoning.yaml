# The scene is in the prompt, but the answer does not start with the free space.
# After configs/small/stage2.yaml and configs/comparisons/paper.yaml.
model:
  init_args:
    tasks:
      motion:
        prompt: "<scene>{scene}<tracking>{tracking}"
        answer:
          - "<past>"
          - {motion: past_motion}
          - "<future>"
          - {motion: future_motion, sampled: true}
          - "<narration>"
          - {text: past_text, max_tokens: 32}
          - "<description>"
          - {text: future_text, max_tokens: 32}
          - "<end>"
trainer:
  default_root_dir: runs/comparisons/no-spatial-reasoning
