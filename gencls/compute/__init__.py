"""Where arithmetic runs: precision, row blocks and the compile cache."""
