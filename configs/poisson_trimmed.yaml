# The same, without the surface that lies far from every point.
inherit_from: poisson.yaml
poisson:
  trim: 0.02
