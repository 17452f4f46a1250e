"""Baseline imputers. They join tfdbench through entry points, as any other package would."""
