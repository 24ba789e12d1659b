"""Generators, which learn from subjects and turn codes into shapes."""
