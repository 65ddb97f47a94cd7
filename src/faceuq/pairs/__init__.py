"""Who is who, which pairs are compared, their scores, and the pair table."""
