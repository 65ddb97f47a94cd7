"""Hydra configuration, loaded as `pkg://faceuq.configs`."""
