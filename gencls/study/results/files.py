"""A study's tables and record, as files in a folder."""

import json
import os
from pathlib import Path
from typing import Any

import pandas as pd

from gencls.text import write_csv, write_text

RECORD = "record.json"
TABLES = ("results.csv", "splits.csv", "curves.csv", "predictions.csv", "ranks.csv")
"""What one kind of study or another writes."""


def results_folder(directory: str | os.PathLike[str]) -> Path:
    folder = Path(directory)
    for needed in (folder, folder / "figures"):
        if needed.exists() and not needed.is_dir():
            raise NotADirectoryError(f"{needed} is a file. Give a folder to save the results in.")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def write_results(
    folder: Path, frames: dict[str, pd.DataFrame | None], texts: dict[str, str], record: dict[str, Any]
) -> list[Path]:
    tables = {name: frame for name, frame in frames.items() if frame is not None}
    texts = texts | {RECORD: json.dumps(record, indent=2) + "\n"}
    if (folder / RECORD).exists():  # An earlier study's file would pass for this one's.
        for name in set(TABLES) - {*tables, *texts}:
            (folder / name).unlink(missing_ok=True)
    for name, frame in tables.items():
        write_csv(frame, folder / name)
    for name, text in texts.items():
        write_text(text, folder / name)
    return [folder / name for name in (*tables, *texts)]
