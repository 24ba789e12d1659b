"""Fitting the atlas to one subject's evidence.

fit.py runs the steps in this order:

1. landmarks.py sets veins and valve points apart from the surfaces, and screening.py refuses what cannot be fitted.
2. pose.py finds the ways in which the subject may lie, and orientation.py compares them by coarse fits.
3. deformable.py deforms the atlas onto the subject. Its docstring gives the cost that is minimised.
4. review.py measures the result, and says whether a person should look at it.
"""
