# The sparse model with its volume and planes: a useful one in 20 minutes on two cores.
# docs/training.md lists every key.
seed: 0
engine: native

model:
  width: 32
  volume: [32, 64, 64, 64, 64]  # channels by level; null switches the volume off
  planes: [16, 32, 32]          # likewise

data:
  batch_size: 2
  crop_voxels: 2500

training:
  minutes: 20
  learning_rate: 0.01
