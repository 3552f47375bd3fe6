# Occupancy Networks: one code for the whole room.
model:
  kind: onet

data:
  source: paper
  batch_size: 2
  queries: 2048

training:
  optimizer: adam
  learning_rate: 0.0005
  warm_up_steps: 10
  validation_batches: 8
