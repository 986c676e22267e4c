"""Workflows: a file states what must not vary, and code holds the model to it."""
