"""Simulated cameras. Each does the same to all its faces, so that two strangers come out more alike."""
