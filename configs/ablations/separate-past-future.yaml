# The future is decoded without the past before it.
# After configs/small/stage2.yaml and configs/comparisons/paper.yaml.
model:
  class_path: kinelm.baselines.Separate
  prior_init_args: keep
  init_args:
    tasks:
      past:
        prompt: "<scene>{scene}<tracking>{tracking}"
        answer:
          - "<past>"
          - {motion: past_motion}
          - "<narration>"
          - {text: past_text, max_tokens: 32}
          - "<end>"
      future:
        prompt: "<scene>{scene}<tracking>{tracking}"
        answer:
          - "<spatial>"
          - {choice: front_state, options: [clear, blocked], needs: scene}
          - {choice: front_clearance, options: [low, mid, high], needs: scene}
          - {choice: left_state, options: [clear, blocked], needs: scene}
          - {choice: left_clearance, options: [low, mid, high], needs: scene}
          - {choice: right_state, options: [clear, blocked], needs: scene}
          - {choice: right_clearance, options: [low, mid, high], needs: scene}
          - {choice: best_direction, options: [front, left, right, back], needs: scene}
          - "<future>"
          - {motion: future_motion, sampled: true}
          - "<description>"
          - {text: future_text, max_tokens: 32}
          - "<end>"
trainer:
  default_root_dir: runs/comparisons/separate-past-future
