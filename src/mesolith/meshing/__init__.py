"""Specimens as finite elements and as voxels."""
