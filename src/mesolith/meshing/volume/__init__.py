"""Tetrahedra: points on the surfaces, their Delaunay complex, and its improvement."""
