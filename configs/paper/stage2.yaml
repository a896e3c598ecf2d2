# Stage II: spatial reasoning, past and future motion, and a sentence about each, in one answer.
model:
  class_path: kinelm.models.MotionLM
  init_args:
    init_from: [runs/paper/tokenizer/last.ckpt, runs/paper/stage1/last.ckpt]
    encoders:
      tracking:
        class_path: kinelm.encoders.ThreePointMLP
        init_args: {egocentric: false}
    tasks:
      motion:
        prompt: >-
          Track and forecast a person's motion. First judge how much room the scene leaves in front, to the left
          and to the right, and which direction is best. Then write the past and the future motion as motion tokens,
          and describe each of the two, going by the scene, the video and the head and wrist tracking below.
          Scene: <scene>{scene}</scene> Video frames: <video>{video}</video> Three-point tracking: <tracking>{tracking}</tracking>
        answer:
          - "<spatial> Front is"
          - {choice: front_state, options: [clear, blocked], needs: scene}
          - " with clearance"
          - {choice: front_clearance, options: [low, mid, high], needs: scene}
          - " Left is"
          - {choice: left_state, options: [clear, blocked], needs: scene}
          - " with clearance"
          - {choice: left_clearance, options: [low, mid, high], needs: scene}
          - " Right is"
          - {choice: right_state, options: [clear, blocked], needs: scene}
          - " with clearance"
          - {choice: right_clearance, options: [low, mid, high], needs: scene}
          - " The best direction is"
          - {choice: best_direction, options: [front, left, right, back], needs: scene}
          - "<past>"
          - {motion: past_motion}
          - "<future>"
          - {motion: future_motion, sampled: true}
          - "<narration>"
          - {text: past_text, max_tokens: 48}
          - "<description>"
          - {text: future_text, max_tokens: 48}
          - "<end>"
    top_k: 50
    learning_rate: 1.0e-4
    warmup_steps: 500  # not in the paper; new tokens make the first steps unstable
data:
  class_path: kinelm.data.WindowData
  init_args:
    corpus: runs/paper/corpus
    batch_size: 16
    augmentation: {drop_inputs: 0.1}
    workers: 4
trainer:
  default_root_dir: runs/paper/stage2
  max_steps: 100000
  gradient_clip_val: 1.0
  val_check_interval: 0.05
  limit_val_batches: 20
