"""Studies, models and cohorts as files."""
