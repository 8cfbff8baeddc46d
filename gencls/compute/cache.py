"""JAX's persistent compile cache, for the command line. The library never turns it on by itself."""

import os

import jax
from platformdirs import user_cache_path


def enable_compile_cache() -> None:
    """Keep compiled code in the user's cache folder, unless JAX already has one or it is read-only."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        folder = user_cache_path("gencls") / "jax"
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError:
            return
        if not os.access(folder, os.W_OK):
            return
        jax.config.update("jax_compilation_cache_dir", str(folder))
    # The default threshold of a second would store almost nothing of ours.
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
