"""Joining separately drawn parts into one valid shape."""
