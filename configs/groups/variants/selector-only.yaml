# The paper's ablation, second row.
model:
  init_args:
    encoders:
      group:
        init_args: {temporal: false, social: false, talker: false}
