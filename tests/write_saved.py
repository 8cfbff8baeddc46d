"""Write each of `saved_cases` that has no file yet in the present format, with its answers beside it.

Run `python tests/write_saved.py` after adding a case or raising the format version. No file is ever replaced.
"""

import json
import warnings
from pathlib import Path

from saved_cases import CASES, answers

from gencls.store.archive import FORMAT_VERSION

if __name__ == "__main__":
    warnings.simplefilter("ignore")  # Some are degenerate or short of steps on purpose.
    folder = Path(__file__).parent / "saved" / f"format_{FORMAT_VERSION}" / "cases"
    folder.mkdir(parents=True, exist_ok=True)
    for name, case in CASES.items():
        if not (folder / f"{name}.gencls").exists():
            model = case.fitted()
            model.save(folder / f"{name}.gencls")
            (folder / f"{name}.json").write_text(json.dumps(answers(model, case)) + "\n")
