"""Patterns such as `data/*.parquet`, which stand for several files."""

import glob
from pathlib import Path


def matching_files(path: Path) -> list[Path]:
    """The files that a pattern matches, in order. Any other path stands for itself."""
    if path.exists() or glob.escape(str(path)) == str(path):
        return [path]
    found = map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207 (it may be absolute)
    return sorted(filter(Path.is_file, found)) or [path]
