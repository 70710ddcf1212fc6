"""Cohorts, experiments and displays for the chapters on the paper's Tables 1 to 6."""
