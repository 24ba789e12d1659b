"""Between the library (files, LPS) and the MRML scene (nodes, RAS)."""
