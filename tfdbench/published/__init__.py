"""Published figures and paper-specific layouts, as data."""
