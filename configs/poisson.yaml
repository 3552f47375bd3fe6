# Screened Poisson reconstruction through Open3D. It is given the true normal of each noisy point.
poisson:
  depth: 8
