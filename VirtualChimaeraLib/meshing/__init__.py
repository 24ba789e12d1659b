"""Labelled tetrahedra: made from label maps for an atlas, and carried to each heart for solvers."""
