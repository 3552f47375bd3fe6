# Occupancy Networks: one code for the whole room.
model:
  kind: onet
  pointnet_width: 128  # at 512, ten CPU minutes are too few steps to learn from

data:
  source: paper
  batch_size: 2
  queries: 2048

training:
  optimizer: adam
  learning_rate: 0.0005
  warm_up_steps: 10
  validation_batches: 8
