# Stage II: spatial reasoning, past and future motion, and a sentence about each, in one answer.
model:
  class_path: kinelm.models.MotionLM
  init_args:
    init_from: [runs/smoke/tokenizer/last.ckpt, runs/smoke/stage1/last.ckpt]
    encoders:
      tracking:
        class_path: kinelm.encoders.ThreePointMLP
        init_args: {stride: 4}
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
          - "<narration>"
          - {text: past_text, max_tokens: 8}
          - "<description>"
          - {text: future_text, max_tokens: 8}
          - "<end>"
    candidates: 6
    corruption: 0.1
    learning_rate: 5.0e-3
data:
  class_path: kinelm.data.WindowData
  init_args:
    corpus: runs/smoke/corpus
    batch_size: 4
trainer:
  default_root_dir: runs/smoke/stage2
  max_steps: 20
  log_every_n_steps: 1
  limit_val_batches: 1
