"""Python and npm packages that last, for sandboxed commands alone."""
