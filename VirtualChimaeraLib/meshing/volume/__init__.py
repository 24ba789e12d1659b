"""Volume meshes for solvers: tetrahedra, fibres and coordinates."""
