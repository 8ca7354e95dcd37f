"""Shape models: what is learned from stones, and makes new ones."""
