"""JAX's persistent compile cache, for the command line. The library never turns it on by itself."""

import os
import zlib
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import jax
from platformdirs import user_cache_path

from gencls.atomic import replacing

LEDGER = "gencls-checked"
ZSTANDARD_MAGIC = bytes.fromhex("28b52ffd")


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
    if chosen := jax.config.values["jax_compilation_cache_dir"]:
        remove_broken_entries(Path(chosen))


def remove_broken_entries(folder: Path) -> None:
    """JAX writes an entry in place and never again, so one that was cut short would warn on every run.

    A ledger lists those found whole, so that each is read only once unless it changes.
    """
    checked, whole = set(), set()
    with suppress(OSError):
        checked = set((folder / LEDGER).read_bytes().splitlines())
    for entry in folder.glob(f"*-{'[0-9a-f]' * 64}-cache"):
        with suppress(OSError):  # Another run has removed it, or it is someone else's.
            status = entry.stat()
            line = os.fsencode(f"{entry.name} {status.st_size} {status.st_mtime_ns}")
            if line in checked or _is_whole(entry.read_bytes()):
                whole.add(line)
            else:
                entry.unlink()
    if whole != checked:
        with suppress(OSError), replacing(folder / LEDGER) as ledger:
            ledger.write(b"\n".join(whole))


def _is_whole(entry: bytes) -> bool:
    """JAX compresses with Zstandard where that is installed, and else with zlib."""
    if not entry.startswith(ZSTANDARD_MAGIC):
        with suppress(zlib.error):
            return bool(zlib.decompress(entry))
        return False
    for name in "compression.zstd", "zstandard":
        with suppress(ImportError):
            library = import_module(name)
            with suppress(library.ZstdError):
                return bool(library.decompress(entry))
            return False
    return True  # It is another installation's, and this one will not read it.
