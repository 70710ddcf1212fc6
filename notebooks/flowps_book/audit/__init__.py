"""The jobs, figures and verdicts of the audit. Its experiments are in notebook 10."""
