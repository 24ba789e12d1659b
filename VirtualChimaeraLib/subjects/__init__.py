"""Users' files, read into evidence about where each region's boundary lies."""
