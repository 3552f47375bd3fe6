# The long recipe, for weights like the shipped ones: about five core-hours. See docs/model-card.md.
inherit_from: sparse_vol.yaml
seed: 1

data:
  batch_size: 3
  crop_voxels: 2600
  queries: 5500
  examples_per_scan: 30
  scans_in_memory: 96

training:
  minutes: null
  steps: 20000
  learning_rate: 0.005
  validate_every: 1000
