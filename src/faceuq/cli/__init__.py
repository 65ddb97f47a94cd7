"""Command-line entry points. Heavy imports wait until the arguments are parsed."""
