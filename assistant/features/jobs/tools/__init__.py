"""The tools that schedule work and send its messages."""
