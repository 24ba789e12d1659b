"""Volume meshes for solvers."""
