"""Fitting the atlas to one subject's evidence."""
