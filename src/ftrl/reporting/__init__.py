"""Reports as one HTML file, and short displays for notebooks."""
