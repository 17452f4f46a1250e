"""Masks, splits, metrics and tasks."""
