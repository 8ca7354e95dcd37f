"""Outside file formats, one file each."""
