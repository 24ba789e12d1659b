"""Writing shapes for other programs."""
