"""Finding and calling the tools that are not in the prompt."""
