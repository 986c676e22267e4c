"""What a daemon serves. None of its code is loaded until it is configured."""
