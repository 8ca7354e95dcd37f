"""The public functions that take paths and names, one file each."""
