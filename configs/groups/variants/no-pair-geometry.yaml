# SocFormer as in the paper: plain attention across people.
model:
  init_args:
    encoders:
      group:
        init_args: {pair_dim: 0}
