"""Text, plots and the page. Views read results, never the search."""
