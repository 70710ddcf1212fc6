"""File output: atomic writes, versioned JSON and spreadsheet-safe CSV."""
