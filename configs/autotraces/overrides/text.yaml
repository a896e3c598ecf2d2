# The paper's baseline, with all coordinates as text. Give it to `kinelm fit` as a second --config, after stage2.yaml.
model:
  init_args:
    encoders: null
    tasks:
      forecast:
        prompt: >-
          A robot saw <video>{video}</video>, one frame a second, at the positions {history_text:text}
          In twenty seconds it should be at {goal_text:text} Give its next {steps:text} positions, one a second,
          keeping out of people's way, each as x,y;
        answer: [" Answer:", {text: waypoints_text, max_tokens: 180}]
trainer:
  default_root_dir: runs/autotraces/text
