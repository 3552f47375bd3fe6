# The long recipe for one GPU with 16 cores. It has not been run.
inherit_from: shipped.yaml
engine: triton

data:
  batch_size: 48
  scans_in_memory: 16

training:
  minutes: 20
  steps: null
  learning_rate: 0.008
  warm_up_steps: 100
  workers: 14
  validation_batches: 1
