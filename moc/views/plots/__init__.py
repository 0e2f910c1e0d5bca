"""Plots. matplotlib is imported only when one is drawn, and no global style is set."""
