"""Generators that are Gaussians over shapes, and completion with them."""
