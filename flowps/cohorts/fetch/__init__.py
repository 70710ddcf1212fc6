"""Download public cohorts from GEO, the GDC and Xena."""
