"""From a label volume to a conformal mesh, for building atlases."""
