"""Users' files, read into evidence."""
