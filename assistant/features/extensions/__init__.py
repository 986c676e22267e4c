"""The owner's own tools and middleware, from Python files that config.yaml names."""
