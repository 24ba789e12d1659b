"""A test-only stand-in for desktop Slicer: real MRML and real Qt, behind PythonQt's rules."""
