"""Stones in 2D and 3D, and their geometry."""
