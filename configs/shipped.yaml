inherit_from: sparse_vol.yaml
seed: 1

data:
  furniture: /work/shared/data/training_shapes
  batch_size: 2
  crop_voxels: 2000
  queries: 3600
  examples_per_scan: 10
  scans_in_memory: 64

training:
  minutes: null
  steps: 1800
  start_from: shipped
  guided_steps: 0
  learning_rate: 0.005
  validate_every: 250
