"""Choose stones, place them, push them apart, and prove that they keep their gap."""
