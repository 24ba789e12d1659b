"""Joining separate parts into one closed shape."""
