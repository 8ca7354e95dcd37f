"""What a specimen is: its grading, its domain, and the measures of its geometry."""
