"""Helpers for the tests of the reader."""

from flowps.cohorts.read import read_patients


def read_expression(table, genes, **options):
    """Read the values of new patients without normalising them."""
    return read_patients(table, genes, normalisation={"method": "as given"}, **options).expression
