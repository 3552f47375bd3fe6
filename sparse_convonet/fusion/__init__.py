"""Many posed views of a scene as one set of points: surfels for depth frames, a reservoir for LiDAR sweeps."""
