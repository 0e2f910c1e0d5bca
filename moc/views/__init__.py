"""Text, plots and HTML pages. Views read results, never the search."""
