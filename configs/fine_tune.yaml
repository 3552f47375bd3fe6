# The shipped weights, adapted to rooms of your own meshes: add data.furniture=FOLDER.
inherit_from: sparse_vol.yaml

data:
  source: paper

training:
  minutes: 5
  start_from: shipped
  learning_rate: 0.002
  guided_steps: 0
