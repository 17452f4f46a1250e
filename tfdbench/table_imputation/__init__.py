"""The `impute` driver: holdout, fit, error estimate and fill."""
