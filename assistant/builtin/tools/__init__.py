"""The tools that belong to no feature."""
