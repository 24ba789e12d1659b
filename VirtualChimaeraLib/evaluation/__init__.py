"""Judging cohorts and generators against real subjects: a cohort's report, and the paper's experiments."""

QUANTILES = (0.025, 0.25, 0.5, 0.75, 0.975)  # at which reports give a distribution
