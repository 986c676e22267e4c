"""Memory's tables in state.db, and the search index."""
