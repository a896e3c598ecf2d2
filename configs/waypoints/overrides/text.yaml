# The baseline that writes coordinates as text. Give it to `kinelm fit` as a second --config, after stage2.yaml.
model:
  init_args:
    tasks:
      forecast:
        prompt: "<path>{video}{neighbours}{history:points}"
        answer: [{text: waypoints_text, max_tokens: 180}]
trainer:
  default_root_dir: runs/waypoints/text
