# Stage I with questions about free space alone. After configs/paper/stage1.yaml.
# Name its checkpoint in Stage II's init_from.
model:
  init_args:
    tasks:
      spatial:
        prompt: "Use the room <scene>{scene}</scene> and the video <video>{video}</video> to answer. What obstacles surround the person now?"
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
          - "<end>"
trainer:
  default_root_dir: runs/comparisons/no-semantic-pretraining
