"""From scored pairs to figures, tables, charts and findings."""
