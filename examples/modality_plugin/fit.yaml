# Teaches the bundled model a further input. The encoder's key, the prompt's slot and the corpus's stream
# share one name. The other encoders, and all weights but the new ones, come from init_from.
model:
  class_path: kinelm.models.MotionLM
  init_args:
    init_from: [bundled]
    encoders:
      heart:
        class_path: kinelm.encoders.HeartRateEncoder
        init_args: {hidden_dim: 16}
    tasks:
      motion:
        prompt: "<heart>{heart}<scene>{scene}<tracking>{tracking}"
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
          - "<narration>"
          - {text: past_text, max_tokens: 32}
          - "<description>"
          - {text: future_text, max_tokens: 32}
          - "<end>"
    learning_rate: 1.0e-4
data:
  class_path: kinelm.data.WindowData
  init_args:
    corpus: runs/heart/corpus
    batch_size: 8
trainer:
  default_root_dir: runs/heart/fit
  max_steps: 50
  gradient_clip_val: 1.0
  log_every_n_steps: 10
