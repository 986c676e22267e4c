"""The names by which a setting can mean this machine."""

THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
