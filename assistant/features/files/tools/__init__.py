"""The built-in tools, one module for each family. Every Tool in a module here is offered."""
