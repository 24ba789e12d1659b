"""Drawing the members of a cohort."""
