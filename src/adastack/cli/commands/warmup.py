"""`adastack warmup`."""

import click

from adastack.cli.messages import count, show, working


@click.command()
def warmup() -> None:
    """Compile everything now, so that no later fit or prediction has to.

    Run it after installing, as when you build an image. Python's classes gain from it too.

    \b
      adastack warmup
    """
    from adastack._jit.compilations import on_compile
    from adastack.cli.warming import STEPS

    compiled: list[str] = []
    with on_compile(compiled.append), working("Compiling") as reach:
        for number, step in enumerate(STEPS, 1):
            step()
            reach(number / len(STEPS))
    done = f"compiled {count(len(compiled), 'function')}" if compiled else "all was compiled before"
    show("Ready", done)
