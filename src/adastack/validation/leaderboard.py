"""A table of results that prints well and needs no frame library."""

from typing import Any

_SETTINGS = ("estimator", "params")  # too wide to print


class Leaderboard(list[dict[str, Any]]):
    """Rows with the same keys. `pandas.DataFrame(board)` and `polars.DataFrame(board)` convert it.

    Examples
    --------
    >>> board = Leaderboard([{"member": "forest", "score": 0.9}, {"member": "knn", "score": 0.85}])
    >>> board
    member  score
    forest    0.9
    knn      0.85
    >>> board[0]["member"], board["score"]
    ('forest', [0.9, 0.85])
    """

    def __getitem__(self, key: Any) -> Any:
        """A row by position, or a column by name."""
        return [row[key] for row in self] if isinstance(key, str) else super().__getitem__(key)

    def __repr__(self) -> str:
        if not self:
            return "(no rows)"
        columns = [_lay_out(name, self[name]) for name in self[0] if name not in _SETTINGS]
        return "\n".join("  ".join(cells).rstrip() for cells in zip(*columns, strict=True))


def _lay_out(name: str, values: list[Any]) -> list[str]:
    cells = [name, *map(_text, values)]
    pad = str.ljust if isinstance(values[0], str) else str.rjust
    width = max(map(len, cells))
    return [pad(cell, width) for cell in cells]


def _text(value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:.0f}" if abs(value) >= 1e4 else f"{value:.4g}"
