"""Find technical variables that predict the outcome, and stratify the cohort by them."""
