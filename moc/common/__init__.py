"""What every layer uses: array types, checks on arguments, limits and numerals."""
