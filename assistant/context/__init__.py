"""What the model is told: the workspace files, and the text of mail."""
