# PointConv: PointNet++ features, weighted by a Gaussian kernel.
model:
  kind: pointconv
  spread: 0.2

data:
  source: paper
  batch_size: 2
  queries: 2048

training:
  optimizer: adam
  learning_rate: 0.001
  warm_up_steps: 10
  validation_batches: 8
