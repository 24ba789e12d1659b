"""Errors, progress, files and worker processes: what every stage needs and none owns."""
