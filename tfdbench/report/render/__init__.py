"""Output formats of the report."""
