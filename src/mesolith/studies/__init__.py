"""Studies: a recipe, the specimens that it asks for, and their results."""
