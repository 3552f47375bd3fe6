# The shipped weights: the result of sparse_vol.yaml, trained on. docs/model-card.md has the commands.
inherit_from: sparse_vol.yaml
seed: 1

data:
  crop_voxels: 3200
  queries: 6000

training:
  start_from: out/sparse_vol/last.safetensors
  minutes: 55
  learning_rate: 0.005
  guided_steps: 0
  validate_every: 1000
