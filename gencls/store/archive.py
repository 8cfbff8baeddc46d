"""One versioned file: a zip of JSON and .npy arrays."""

import io
import json
import os
import zipfile
import zlib
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from gencls.atomic import replacing
from gencls.families.records import ContradictionError, Record, UndefinedError
from gencls.messages import Wording, say
from gencls.store import upgrade_1
from gencls.store.values import Codec, Json
from gencls.version import VERSION

T = TypeVar("T")
FORMAT_VERSION = 2
UPGRADES = {1: upgrade_1.to_format_2}
MANIFEST = "gencls.json"
HEADER_BYTES = 30  # A zip's first header, which its first member's name follows.
DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    LookupError,
    TypeError,
    ValueError,
    RuntimeError,
    AttributeError,
)


def write(record: Record, path: str | os.PathLike[str]) -> None:
    codec = Codec()
    manifest = {"format_version": FORMAT_VERSION, "written_by": VERSION} | codec.encode(record)
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.writestr(MANIFEST, json.dumps(manifest, allow_nan=False), zipfile.ZIP_DEFLATED)
        for index, array in enumerate(codec.arrays):
            with archive.open(f"arrays/{index}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read(path: str | os.PathLike[str], build: Callable[[Record], T]) -> T:
    """`build` of the file's record, in the present format. What it cannot make sense of counts as damage."""
    name = repr(os.fspath(path))
    with open(path, "rb") as file:
        start = file.read(HEADER_BYTES + len(MANIFEST))
        try:
            with zipfile.ZipFile(file) as archive:
                manifest = json.loads(archive.read(MANIFEST))
                if manifest["format_version"] <= FORMAT_VERSION:
                    return build(_decode(manifest, archive))
        except UndefinedError as error:
            remedy = Wording("Import the module", "Open it in Python with the module")
            raise ValueError(
                say("{} needs {}. {} that defines it, or upgrade gencls.", name, error, remedy)
            ) from None
        except ContradictionError as error:
            raise ValueError(
                f"{name} is damaged, for it contradicts itself: {error}. Save the model again."
            ) from None
        except DAMAGE as error:
            is_cut_short = len(start) < HEADER_BYTES + len(MANIFEST) and b"PK".startswith(start[:2])
            if start.endswith(MANIFEST.encode()) or is_cut_short:
                raise ValueError(f"{name} is truncated or damaged. Copy or save the model again.") from error
            source = Wording("model.save(path)", "`gencls fit`")
            raise ValueError(
                say("{} is not a gencls model file. Such files come from {}.", name, source)
            ) from None
    raise ValueError(
        f"{name} has format version {manifest['format_version']}, and this release reads up to "
        f"{FORMAT_VERSION}. Upgrade gencls to open this newer file."
    )


def _decode(manifest: Json, archive: zipfile.ZipFile) -> Record:
    for version in range(manifest["format_version"], FORMAT_VERSION):
        manifest = UPGRADES[version](manifest)
    members = (archive.read(f"arrays/{index}.npy") for index in range(len(archive.namelist()) - 1))
    return Codec([np.load(io.BytesIO(member), allow_pickle=False) for member in members]).decode(manifest)
