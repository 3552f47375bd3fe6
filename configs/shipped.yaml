# The recipe of the shipped weights, for one GPU with 16 cores. docs/model-card.md says what its two inputs are.
inherit_from: sparse_vol.yaml
seed: 1
engine: triton

data:
  furniture: training_shapes
  batch_size: 48
  crop_voxels: 2000
  queries: 3600
  examples_per_scan: 8
  scans_in_memory: 16

training:
  minutes: 20
  start_from: weights-0.1.0.safetensors
  guided_steps: 0
  learning_rate: 0.008
  warm_up_steps: 100
  workers: 14
  echo: true
  validation_batches: 1
