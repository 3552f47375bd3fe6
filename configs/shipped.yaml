# The long recipe, for weights like the shipped ones: about two hours on two cores. See docs/model-card.md.
inherit_from: sparse_vol.yaml
seed: 1

data:
  crop_voxels: 3200
  queries: 6000
  scans_in_memory: 96

training:
  minutes: null
  steps: 16000
  learning_rate: 0.005
  validate_every: 1000
