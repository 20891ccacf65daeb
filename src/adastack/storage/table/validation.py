"""The saved types of `adastack.validation`."""

from typing import Any

from adastack._utils.parameters import NONE
from adastack.storage.errors import require
from adastack.storage.table.declarations import PackedType
from adastack.storage.table.field_types import NUMBER, TEXT, dict_of, list_of
from adastack.validation.leaderboard import Leaderboard

_CELL = TEXT | NUMBER | NONE
ROWS = list_of(dict_of(TEXT, _CELL | dict_of(TEXT, _CELL | list_of(NUMBER))))


def check_rows(rows: list[dict[str, Any]]) -> None:
    require(len({tuple(row) for row in rows}) <= 1, "a leaderboard's rows have different columns")


TYPES = {
    "Leaderboard": PackedType(
        Leaderboard,
        {"rows": ROWS},
        check_rows,
        pack=lambda leaderboard: {"rows": list(leaderboard)},
        unpack=lambda fields: Leaderboard(fields["rows"]),
    ),
}
