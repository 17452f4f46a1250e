"""The whole-series imputers. Arrays here are `[series, variable, time]`, so that time is contiguous."""
