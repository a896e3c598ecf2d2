# Forecasts waypoints, in a few minutes on two cores. --data is a folder of ETH/UCY, TUM or CSV files, or a corpus.
data:
  kind: waypoints
  interval: 0.4  # seconds between waypoints
  generate: 30  # crowds, when there is no --data
stages: [stage1, stage2]
