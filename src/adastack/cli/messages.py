"""What the command says: results on stdout, everything else on stderr."""

import gc
import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

# A file's text must not steer the terminal, nor break a message over lines.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]+")
_LABEL_WIDTH = 11
COMPILING = "Compiling for this machine. Later runs load the result, and start sooner."


class InputError(ValueError):
    """Something that the user can put right, said in one line."""


def tell(kind: str, message: object) -> None:
    """Print a note, a warning or an error."""
    print(f"{kind}: {_CONTROLS.sub(' ', str(message))}", file=sys.stderr)


def note(message: str) -> None:
    tell("note", message)


def show(label: str, text: str) -> None:
    """Print one line of a result."""
    print(f"{label:<{_LABEL_WIDTH}}{_CONTROLS.sub(' ', text)}".rstrip(), flush=True)


def show_json(result: dict[str, Any]) -> None:
    print(json.dumps(result, indent=2, allow_nan=False))


def count(number: int, noun: str) -> str:
    """
    >>> count(1, "row"), count(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def quote(text: object) -> str:
    """A name or a cell, in quotes and cut to a length that suits a message."""
    text = str(text)
    return repr(text if len(text) <= 50 else text[:47] + "...")


def some(items: Iterable[Any], limit: int = 8) -> str:
    """
    >>> some("abcde", limit=2)
    'a, b and 3 more'
    """
    items = list(items)
    listed = ", ".join(map(str, items[:limit]))
    return listed if len(items) <= limit else f"{listed} and {len(items) - limit:,} more"


@contextmanager
def noting_compilation() -> Iterator[None]:
    """Say once that kernels are compiling, if any is: otherwise the command would seem to hang."""
    from adastack._jit.compilations import on_compile

    tell_once = cache(partial(note, COMPILING))

    def on_start(_name: str) -> None:
        tell_once()
        gc.freeze()  # scanning what the compiler has left would take half a second

    with on_compile(on_start):
        yield


def on_terminal() -> bool:
    """Whether somebody is there to watch a progress bar."""
    return sys.stderr.isatty()


@contextmanager
def working(label: str, *, show: bool = True) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the share of the work done, and draw it on a terminal."""
    from adastack._utils.progress import progress

    with progress(label, 100, show=show and on_terminal()) as advance:
        drawn = 0

        def reach(share: float) -> None:
            nonlocal drawn
            while drawn < min(100, round(100 * share)):
                advance()
                drawn += 1

        yield reach
