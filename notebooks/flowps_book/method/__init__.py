"""The figures and the window explorer of the method's page."""
