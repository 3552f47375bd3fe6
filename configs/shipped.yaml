# The long recipe, for two cores. docs/model-card.md says what its two inputs are.
inherit_from: sparse_vol.yaml
seed: 1

data:
  furniture: training_shapes
  batch_size: 4
  crop_voxels: 2000
  queries: 3600
  examples_per_scan: 5
  scans_in_memory: 32

training:
  minutes: null
  steps: 20000
  start_from: weights-0.1.0.safetensors
  guided_steps: 0
  learning_rate: 0.005
  workers: 1
  echo: true
  validation_batches: 12
  save_every_seconds: 60
