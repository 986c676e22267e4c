"""Yabby's own manual, as a tool for the model."""
