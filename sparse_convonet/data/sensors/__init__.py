"""Simulated sensors, and the faults of their scans."""
