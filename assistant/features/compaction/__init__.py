"""Keeping a long conversation within its model's window, and cheap."""
