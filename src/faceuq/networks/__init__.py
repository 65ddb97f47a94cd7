"""Plain PyTorch networks and their weights."""
