# The texts are decoded without the motion before them.
# After configs/small/stage2.yaml and configs/comparisons/paper.yaml.
model:
  class_path: kinelm.baselines.Separate
  prior_init_args: keep
  init_args:
    tasks:
      motion:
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
          - "<past>"
          - {motion: past_motion}
          - "<future>"
          - {motion: future_motion, sampled: true}
          - "<end>"
      text:
        prompt: "<scene>{scene}<tracking>{tracking}"
        answer:
          - "<narration>"
          - {text: past_text, max_tokens: 32}
          - "<description>"
          - {text: future_text, max_tokens: 32}
          - "<end>"
trainer:
  default_root_dir: runs/comparisons/separate-motion-text
