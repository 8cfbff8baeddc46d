"""Where arithmetic runs: precision, row blocks, devices, processes and the compile cache."""
