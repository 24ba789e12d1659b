"""Models that draw the parts of a new shape."""
