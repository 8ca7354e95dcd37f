"""IFAM: signature curves, a Fourier basis and the funFEM mixture."""
