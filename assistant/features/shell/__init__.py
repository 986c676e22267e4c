"""Running commands, in the sandbox unless the owner allows otherwise."""
