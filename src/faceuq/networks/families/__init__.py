"""Recogniser families: how each project's checkpoints are read, and how its network is built."""
