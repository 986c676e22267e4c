"""Letting the model propose changes to the owner's preferences in config.yaml."""
