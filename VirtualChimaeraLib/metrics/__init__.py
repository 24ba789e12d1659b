"""Measurements of finished shapes."""
