# The paper's ablation, fourth row.
model:
  init_args:
    encoders:
      group:
        init_args: {talker: false}
