"""Dropout uncertainty of embeddings, scores and decisions."""
