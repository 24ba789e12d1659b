"""Drawing shapes to a request: populations, their groups, and steering."""
