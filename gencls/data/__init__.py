"""Arrays, frames, files and bundled sets become one checked, numeric table."""
