"""The tools for mail and calendars."""
