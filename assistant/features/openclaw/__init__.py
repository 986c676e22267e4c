"""Moving in from OpenClaw. Its files are only ever read, and its stored logins not even that."""
