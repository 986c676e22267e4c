"""What commands share, those of features too. Every module beside this folder is a command."""
