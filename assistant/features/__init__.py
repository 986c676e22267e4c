"""One folder for each feature. `assistant/manifest.py` says what such a folder may hold."""
