"""Meshes with named regions, and the smooth maps that move them."""
