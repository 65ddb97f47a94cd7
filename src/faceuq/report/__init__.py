"""Results as plots, pages, tables and terminal output."""
