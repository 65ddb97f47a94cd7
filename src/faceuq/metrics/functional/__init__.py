"""The mathematics of every metric, as pure functions."""
