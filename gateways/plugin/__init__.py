"""What the gateways add to every runtime."""
