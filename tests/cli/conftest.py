import io
import json
from pathlib import Path
from typing import NamedTuple

import polars as pl
import pytest

from adastack.cli import main
from adastack.cli.arguments.dialect import Dialect
from adastack.cli.messages import COMPILING
from adastack.cli.tables import CellReader, open_table

TITANIC = Path(__file__).parents[2] / "examples" / "titanic.csv"


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def table(self):
        return pl.read_csv(self.out.encode(), infer_schema=False)

    @property
    def error(self):
        """The message of a run that failed as it should: in one line, with no output."""
        *notes, last = self.err.splitlines()
        assert self.code == 1
        assert all(line.startswith(("note: ", "warning: ")) for line in notes)
        assert last.startswith("error: ")
        return last


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(capsys, monkeypatch):
    """Run the command in this process. Unless it `fails`, it must exit with 0."""

    def run(line, *more, stdin=b"", fails=False):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as stop:
            main([*line.split(), *more])
        out, err = capsys.readouterr()
        # Which test first needs a kernel depends on their order, and on the cache.
        result = Result(stop.value.code, out, err.replace(f"note: {COMPILING}\n", ""))
        assert bool(result.code) == fails, result.err
        return result

    return run


@pytest.fixture
def read():
    """Save text or bytes as a file, and read that as `fit` would."""

    def read(content, **options):
        path, dialect = Path("table.csv"), Dialect(**options)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        with open_table(path, dialect) as table:
            rows, reader = table.read(), CellReader(table, dialect)
            return {name: reader.infer(rows, name).to_list() for name in table.names}

    return read


@pytest.fixture
def titanic():
    """The example table's cells, also saved as train.csv."""
    Path("train.csv").write_bytes(TITANIC.read_bytes())
    return pl.read_csv(TITANIC, infer_schema=False)


@pytest.fixture
def fitted(run, titanic):
    """The example table's cells, with model.adastack trained on them."""
    run("fit train.csv --target survived --model adaboost")
    return titanic
