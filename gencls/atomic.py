"""Writing a file whole or not at all."""

import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

ACCESS_LIST = "system.posix_acl_access"


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """Yield a draft that takes the place of `path` only if the block ends without an error.

    A file that is replaced keeps its permissions, and until then only its writer can read the draft.
    """
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {os.fspath(path)!r}: its folder does not exist.")
    if target.is_dir():
        raise IsADirectoryError(f"Cannot write {os.fspath(path)!r}: it is a folder. Name a file.")
    if target.exists() and not target.is_file():  # A pipe or a device is written to, never replaced.
        with target.open("wb") as stream:
            yield stream
        return
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.tmp")
    mode = target.stat().st_mode & 0o600 if target.exists() else 0o666
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if target.exists():
            _copy_permissions(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _copy_permissions(target: Path, draft: Path) -> None:
    old = target.stat()
    if hasattr(os, "chown"):
        for owner, group in (-1, old.st_gid), (old.st_uid, -1):
            with suppress(OSError):  # Only a member may choose the group, and only root the owner.
                os.chown(draft, owner, group)
    mode, keeps_group = stat.S_IMODE(old.st_mode), draft.stat().st_gid == old.st_gid
    if not keeps_group:  # The new group must gain nothing that was meant for the old one.
        common = mode >> 3 & mode & 0o7
        mode = mode & 0o700 | common << 3 | common
    if hasattr(os, "setxattr"):
        with suppress(OSError):
            os.removexattr(draft, ACCESS_LIST)  # Inherited from the folder.
        if keeps_group:
            with suppress(OSError):
                os.setxattr(draft, ACCESS_LIST, os.getxattr(target, ACCESS_LIST))
    with suppress(OSError):  # Some file systems have no permissions.
        draft.chmod(mode)
