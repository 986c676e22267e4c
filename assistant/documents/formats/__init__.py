"""One module for each family of formats. Only the worker process imports them."""
