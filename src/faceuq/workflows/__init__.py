"""What the commands do, from a composed configuration."""
