# Evenly spaced frames.
model:
  init_args:
    encoders:
      group:
        init_args: {selector: false}
