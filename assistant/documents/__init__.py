"""Any file as text or pictures for a model, by its content. `reader.py` is the way in."""
