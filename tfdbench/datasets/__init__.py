"""Data sources, as arrays with NaN where there is no value."""
