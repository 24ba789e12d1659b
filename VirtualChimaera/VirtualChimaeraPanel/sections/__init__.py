"""The parts of the panel. Each only reads widgets, calls the logic and shows its state."""
