"""The owner's hooks: firing them, what they say of a call, and the other events."""
