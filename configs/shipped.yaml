# The long recipe: one run of about nineteen core-hours. docs/model-card.md says what its two inputs are.
inherit_from: sparse_vol.yaml
seed: 1

data:
  furniture: training_shapes
  batch_size: 4
  crop_voxels: 2000
  queries: 3600
  examples_per_scan: 10
  scans_in_memory: 96

training:
  minutes: null
  steps: 30000
  start_from: weights-0.1.0.safetensors
  guided_steps: 0
  learning_rate: 0.004
  validate_every: 500
  validation_batches: 16
  workers: 1
