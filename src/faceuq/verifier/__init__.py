"""A fitted verifier: its parts, how they are fitted, and the one judge of pairs."""
