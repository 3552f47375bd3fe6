"""Depth frames or LiDAR sweeps with poses, fused into one cloud. Lengths are in metres."""
