# Stage I with questions about what is in the room alone. After configs/paper/stage1.yaml.
# Name its checkpoint in Stage II's init_from.
model:
  init_args:
    tasks:
      semantic:
        prompt: "Use the room <scene>{scene}</scene> and the video <video>{video}</video> to answer. {question:text}"
        answer:
          - "<answer>"
          - {text: answer, max_tokens: 16}
          - "<end>"
trainer:
  default_root_dir: runs/comparisons/no-spatial-pretraining
