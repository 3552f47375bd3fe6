# The shipped weights, adapted to your own scans or meshes: add data.scans=FOLDER or data.furniture=FOLDER.
inherit_from: sparse_vol.yaml

training:
  minutes: 5
  start_from: shipped
  learning_rate: 0.0006  # a higher one undoes more of the long run than minutes can mend
  warm_up_steps: 10
  guided_steps: 0
