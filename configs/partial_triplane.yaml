# Completes objects of which up to 30% is cut off along one axis.
inherit_from: objects_triplane.yaml
model:
  input: partial
