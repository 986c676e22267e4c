"""What every daemon does by itself."""
