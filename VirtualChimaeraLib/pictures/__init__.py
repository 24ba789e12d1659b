"""Pictures of shapes and of fits."""
