"""Stones from their moments: the default decoder, and the network of Das et al. (2025)."""
