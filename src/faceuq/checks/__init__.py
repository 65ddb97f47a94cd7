"""Whether the input makes sense, tried on a sample before any figure is shown."""
