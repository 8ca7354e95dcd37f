"""Statistics, plots and HTML pages."""
