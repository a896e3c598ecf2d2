# The paper's ablation, third row.
model:
  init_args:
    encoders:
      group:
        init_args: {social: false, talker: false}
