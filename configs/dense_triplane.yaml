# The paper's three planes of 128², for rooms. docs/dense-models.md lists every key.
model:
  kind: dense
  planes: {axes: [xz, xy, yz], resolution: 128, levels: 5}

data:
  source: paper
  batch_size: 1

training:
  optimizer: muon
  learning_rate: 0.01
  warm_up_steps: 10
  validation_batches: 8
