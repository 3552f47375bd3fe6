"""Scans too large for one pass: what they cost, how they are cut into tiles, and how the tiles are welded."""
