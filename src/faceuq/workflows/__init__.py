"""What the commands do: from a composed configuration to objects, and Lightning around the pipeline."""
