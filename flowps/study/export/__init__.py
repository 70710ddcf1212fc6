"""Write a model in a form that can be published and applied without this package."""
