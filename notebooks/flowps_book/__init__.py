"""Figures, prose and job functions of the chapters. The experiments are in the notebooks."""

import flowps  # noqa: F401  (first, so that the job cache detects later edits to this package)
