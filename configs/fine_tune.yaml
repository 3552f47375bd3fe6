# The shipped weights, adapted to your own scans or meshes: add data.scans=FOLDER or data.furniture=FOLDER.
inherit_from: sparse_vol.yaml

training:
  minutes: 5
  start_from: shipped
  learning_rate: 0.002
  guided_steps: 0
