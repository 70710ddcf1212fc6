"""The input of a study: pooled tables, covariates, signatures and confounders."""
