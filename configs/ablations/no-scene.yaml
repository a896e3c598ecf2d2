# No scene, and so no spatial reasoning.
# After configs/small/stage2.yaml and configs/comparisons/paper.yaml.
model:
  init_args:
    tasks:
      motion:
        prompt: "<tracking>{tracking}"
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
  default_root_dir: runs/comparisons/no-scene
