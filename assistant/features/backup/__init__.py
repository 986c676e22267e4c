"""A home folder as one file, and back again."""
