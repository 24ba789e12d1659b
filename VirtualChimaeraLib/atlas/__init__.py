"""The atlas type and its file."""
