"""All wording, charts and pages, made from typed results."""
