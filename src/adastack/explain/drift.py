"""Data drift: how far the columns of new rows have moved from those of the training rows.

The measure is the population stability index (PSI) between two histograms. Small samples differ by
chance alone, so the index is corrected for their size, and a G-test says whether chance suffices.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import chdtrc, chdtri, xlogy
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from adastack.columns import Column, Schema
from adastack.columns.cells import Level, to_level
from adastack.columns.levels import MISSING as MISSING_CODE
from adastack.columns.levels import factorize
from adastack.columns.matching import UNKNOWN, LevelIndex
from adastack.columns.readers import Values
from adastack.columns.summaries import LevelSummary, NumberSummaries, text_histograms
from adastack.explain.formatting import MISSING, ColumnFormatter, format_number, one_line
from adastack.explain.models import NotExplainableError
from adastack.stacking.arguments.inputs import schema_of

_LEAST_PSI = 0.1  # the customary limit of "no change"
_CHANCE = 0.05  # the PSI is lowered by what unchanged rows exceed this often
_SIGNIFICANCE = 0.005  # for the whole table; on few rows, a G-test errs up to twice as often
_MOST_BINS, _FEWEST_BINS, _ROWS_A_BIN = 64, 4, 10
_MOST_LEVEL_BINS = 20
_MOST_NAMED, _LONGEST_NAME = 3, 30
_COLUMNS = {
    "feature": pl.String,
    "psi": pl.Float64,
    "drifted": pl.Boolean,
    "p_value": pl.Float64,
    "missing_in_fit": pl.Float64,
    "missing": pl.Float64,
    "new_levels": pl.Float64,
    "change": pl.String,
}


def drift(model: Any, X: Any) -> pl.DataFrame:
    """Return how far each column of X has moved from the rows that the model was fitted on.

    Parameters
    ----------
    model : any of adastack's fitted estimators
    X : as for `predict`

    Returns
    -------
    table : polars.DataFrame
        A row for each `feature`, the most changed first. Of a table with over 1,000 columns, or a
        sparse one with over 100, it lists those that the trees split on.

        - `psi`: the population stability index, less what samples of these sizes can show by
          chance. By custom, under 0.1 is stable and over 0.25 is a large change.
        - `drifted`: whether `psi` is at least 0.1, and too large to be chance. Unchanged rows,
          however few, give a true value somewhere in at most about 1 table in 100.
        - `p_value`: of a G-test that the column has not changed.
        - `missing_in_fit`, `missing`: the share of missing values, then and now.
        - `new_levels`: for categories, the share of rows whose level the model does not know.
        - `change`: for a column that has drifted, what moved most, in words.

    Examples
    --------
    >>> import polars as pl
    >>> from adastack import AdaBoostClassifier
    >>> X = pl.DataFrame({"age": list(range(20, 70)) * 4, "city": ["Oslo", "Rome"] * 100})
    >>> model = AdaBoostClassifier().fit(X, X["age"] > 40)
    >>> moved = X.with_columns(pl.col("city").replace("Rome", "Roma"))
    >>> for row in drift(model, moved).select("feature", "drifted", "change").rows():
    ...     print(row)
    ('city', True, "new levels, such as 'Roma': 50% of rows, was 0%")
    ('age', False, None)
    """
    counter = DriftCounter(model)
    counter.add(X)
    return counter.table()


class DriftCounter:
    """`drift` for rows that come in batches: `add` each one, and then ask for the `table`."""

    def __init__(self, model: Any) -> None:
        self._schema, self._owner = _summarised_schema(model), type(model).__name__
        summaries, columns = self._schema.summaries, self._schema.columns
        assert summaries is not None
        self._counters: dict[int, _Counter] = {
            position: _NumberCounter(columns[position], summaries.numbers, row)
            for row, position in enumerate(summaries.numbers.positions.tolist())
        }
        for position, summary in summaries.levels.items():
            known = self._schema.known_levels(position)
            self._counters[position] = _LevelCounter(columns[position], summary, known)
        self._counters = dict(sorted(self._counters.items()))

    def add(self, X: Any) -> None:
        """Count a batch of rows."""
        columns = self._schema.read(X, self._owner, list(self._counters))
        for counter, values in zip(self._counters.values(), columns, strict=True):
            counter.add(values)

    def table(self) -> pl.DataFrame:
        """Return the result of `drift` for all the rows so far."""
        counters = list(self._counters.values())
        if not all(counter.counts.any() for counter in counters):
            raise ValueError("There are no rows to compare with the training rows.")
        rows = [counter.row(_SIGNIFICANCE / len(counters)) for counter in counters]
        table = pl.DataFrame(rows, _COLUMNS, orient="row")
        return table.sort("psi", "p_value", descending=[True, False], maintain_order=True)


def _summarised_schema(model: Any) -> Schema:
    check_is_fitted(model)
    schema = schema_of(model)
    if schema is not None and schema.summaries is not None:
        return schema
    if isinstance(model, Pipeline):
        reason = "it is a pipeline. Give its last step, model[-1], model[:-1].transform(X)."
    elif schema is not None or hasattr(model, "oof_names_"):
        reason = (
            "it holds no summaries of its training rows. If an earlier version of adastack saved "
            "it, fit it again. Dask models have none, nor have stacks and other libraries' "
            "learners on a very wide table."
        )
    else:
        reason = f"{type(model).__name__} is not one of adastack's models of a table."
    raise NotExplainableError(f"There is no measure of drift for this model: {reason}")


class _Comparison(NamedTuple):
    """Two histograms. `describe` gives the change in words, from the shares of their bins."""

    before: NDArray[Any]
    now: NDArray[Any]
    describe: Callable[[NDArray[np.float64], NDArray[np.float64]], str]

    def measure(self) -> tuple[float, float]:
        """Return the PSI beyond chance, and the p-value of a G-test."""
        counts = np.array([self.before, self.now], np.float64)
        counts = counts[:, counts.any(axis=0)]
        sizes, freedom = counts.sum(axis=1, keepdims=True), counts.shape[1] - 1
        if freedom < 1 or not sizes.all():
            return 0.0, 1.0
        pooled = counts.sum(axis=0) / sizes.sum()
        # Half a row a bin, spread as the two samples are together, keeps an empty bin finite.
        prior = counts.shape[1] / 2 * pooled
        before, now = (counts + prior) / (sizes + prior.sum())
        by_chance = chdtri(freedom, _CHANCE) * (1 / sizes).sum()
        psi = (now - before) @ np.log(now / before) - by_chance
        statistic = 2 * xlogy(counts, counts / (sizes * pooled)).sum()
        return max(float(psi), 0.0), float(chdtrc(freedom, max(statistic, 0.0)))

    def in_words(self) -> str:
        return self.describe(self.before / self.before.sum(), self.now / self.now.sum())


class _Counter(ABC):
    """The histogram of one column's new rows. Its last bin is that of the missing values."""

    column: Column
    counts: NDArray[np.int64]
    missing_in_fit: float

    @abstractmethod
    def add(self, values: Values) -> None: ...

    @abstractmethod
    def comparisons(self) -> list[_Comparison]: ...

    def new_levels(self) -> float | None:
        return None

    def row(self, significance: float) -> tuple[Any, ...]:
        comparisons = self.comparisons()
        psis, p_values = np.transpose([each.measure() for each in comparisons])
        p_values = np.minimum(p_values * len(comparisons), 1.0)  # Bonferroni's correction
        has_drifted = (psis >= _LEAST_PSI) & (p_values < significance)
        worst = np.lexsort((psis, has_drifted))[-1]
        change = comparisons[worst].in_words() if has_drifted[worst] else None
        measures = psis[worst], bool(has_drifted[worst]), p_values[worst]
        missing = self.missing_in_fit, self.counts[-1] / self.counts.sum()
        return self.column.name, *measures, *missing, self.new_levels(), change


class _NumberCounter(_Counter):
    def __init__(self, column: Column, summaries: NumberSummaries, row: int) -> None:
        self.column, self.missing_in_fit = column, summaries.missing[row]
        self._edges, sampled = summaries.edges[row], summaries.counts[row]
        shares = sampled[:-1] / max(sampled[:-1].sum(), 1) * (1 - self.missing_in_fit)
        self._before = np.append(shares, self.missing_in_fit) * sampled.sum()
        self.counts = np.zeros(len(sampled), np.int64)

    def add(self, values: Values) -> None:
        numbers = self.column.encode(values)
        # A pass for each of so few edges is quicker than a binary search for each row.
        numbers = np.ascontiguousarray(numbers, np.float64)
        up_to = [np.count_nonzero(numbers <= edge) for edge in (*self._edges, np.inf)]
        self.counts += np.diff([0, *up_to, len(numbers)])

    def comparisons(self) -> list[_Comparison]:
        return [_Comparison(self._before, self.counts, self._describe)]

    def _describe(self, before: NDArray[np.float64], now: NDArray[np.float64]) -> str:
        """Name the run of bins that has gained the most rows, unless missing values moved more."""
        gains = np.append(0, (now - before)[:-1].cumsum())
        by_run = np.triu(gains - gains[:, np.newaxis])
        start, stop = map(int, np.unravel_index(by_run.argmax(), by_run.shape))
        if abs(now[-1] - before[-1]) >= by_run[start, stop] / 2:
            return _moved(MISSING, before[-1], now[-1])
        limits = [f"over {self._shown(self._edges[start - 1])}"] if start else []
        limits += (
            [f"up to {self._shown(self._edges[stop - 1])}"] if stop <= len(self._edges) else []
        )
        return _moved(" and ".join(limits), before[start:stop].sum(), now[start:stop].sum())

    def _shown(self, edge: float) -> str:
        if self.column.kind == "date":
            return ColumnFormatter(self.column).cut(edge // 60 * 60).text
        return format_number(round(edge, 30))  # without the margin around 0


class _LevelCounter(_Counter):
    """Its bins are the summary's levels, the model's other levels, new ones, and missing values."""

    def __init__(self, column: Column, summary: LevelSummary, known: tuple[Level, ...]) -> None:
        self.column, self.missing_in_fit = column, summary.n_missing / summary.n_rows
        self._summary, self._index = summary, LevelIndex(known)
        self._knows_all_levels = len(known) >= summary.n_levels
        self.counts = np.zeros(len(summary.counts) + 3, np.int64)
        self._text = None if summary.text is None else np.zeros_like(summary.text)
        self._commonest_new: tuple[int, Any] = 0, None

    def add(self, values: Values) -> None:
        self.column.encode(column := factorize(values))  # to refuse what `predict` would
        positions, n_rows = np.array(self._index.positions(column), np.intp), column.counts()
        bins = np.minimum(positions, len(self._summary.counts))  # negative codes count from the end
        np.add.at(self.counts, bins, n_rows)
        self.counts[MISSING_CODE] += len(column.codes) - sum(n_rows)
        if (new := np.where(positions == UNKNOWN, n_rows, 0)).max(initial=0) > self._commonest_new[
            0
        ]:
            self._commonest_new = new.max(), to_level(column.values[new.argmax()])
        if self._text is not None:
            self._text += text_histograms(column.values, n_rows)

    def new_levels(self) -> float | None:
        return self.counts[UNKNOWN] / self.counts.sum()

    def comparisons(self) -> list[_Comparison]:
        if self._text is None or self._summary.text is None:
            return [self._by_level()]
        (lengths, words), (new_lengths, new_words) = self._summary.text, self._text
        return [
            self._by_level(),
            _Comparison(*_merged(lengths, new_lengths, _MOST_LEVEL_BINS)[:2], _longer_or_shorter),
            _Comparison(*_merged(words, new_words, _MOST_BINS)[:2], lambda *_: "other words"),
        ]

    def _by_level(self) -> _Comparison:
        """Compare the common levels, the rare ones, the new ones and the missing values."""
        summary, categories = self._summary, self.column.categories
        codes = np.flatnonzero(summary.counts > summary.most_rows_if_dropped)
        if not self.column.ordered:  # so that bins do not join levels for their luck in training
            codes = np.array(sorted(codes, key=lambda code: str(categories[code])), np.intp)
        common, n_others, n_new = self._expected(summary.counts[codes], self.counts[codes].sum())
        before, now, groups = _merged(common, self.counts[codes], _MOST_LEVEL_BINS)
        n_others_now = self.counts[:-1].sum() - now.sum()
        n_new_now = self.counts[UNKNOWN] if self._knows_all_levels else n_others_now
        new = "new levels" if self._knows_all_levels else "new or rare levels"
        new += f", such as {_quoted(self._commonest_new[1])}" if self._commonest_new[0] else ""
        names = [self._named(codes[groups == group]) for group in range(len(before))]
        names += ["rare levels", new, MISSING]

        def describe(before: NDArray[np.float64], now: NDArray[np.float64]) -> str:
            gains = now - before
            gains[-1] = abs(gains[-1])
            return _moved(names[(most := gains.argmax())], before[most], now[most])

        return _Comparison(
            np.append(before, [n_others - n_new, n_new, summary.n_missing]),
            np.append(now, [n_others_now - n_new_now, n_new_now, self.counts[MISSING_CODE]]),
            describe,
        )

    def _expected(
        self, common: NDArray[Any], n_common_now: int
    ) -> tuple[NDArray[Any], float, float]:
        """Return the training rows to compare with: at each common level, at others, at new ones.

        Unlike the training rows themselves, fresh rows have new levels, and fewer rows at levels
        that were kept for being common. Good-Turing estimates say by how much: the rows whose level
        would be new or rare if that row were left out. Any share up to theirs is no change, and it
        is taken from the common levels by absolute discounting.
        """
        summary = self._summary
        n_known = summary.n_rows - summary.n_missing
        scale = n_known / max(self.counts[:-1].sum(), 1)
        barely_common = common[common == summary.most_rows_if_dropped + 1]
        discount = np.clip(common.sum() - scale * n_common_now, 0, barely_common.sum())
        n_new = n_others = n_known - common.sum() + discount
        if self._knows_all_levels:
            n_new = min(scale * self.counts[UNKNOWN], summary.n_singletons, n_others)
        return common - discount / max(len(common), 1), n_others, n_new

    def _named(self, codes: NDArray[np.intp]) -> str:
        """Some levels that share a bin, those with the most new rows first."""
        leading = codes[np.argsort(-self.counts[codes], kind="stable")[:_MOST_NAMED]]
        names = ", ".join(_quoted(self.column.categories[code]) for code in leading)
        return names + f" and {len(codes) - _MOST_NAMED:,} more" * (len(codes) > _MOST_NAMED)


def _merged(
    before: NDArray[Any], now: NDArray[Any], most_bins: int
) -> tuple[NDArray[Any], NDArray[Any], NDArray[np.intp]]:
    """Join neighbouring bins, until there are few enough for the smaller sample to fill.

    Returns the two histograms, and the new bin of each old one.
    """
    n_bins = np.clip(min(before.sum(), now.sum()) // _ROWS_A_BIN, _FEWEST_BINS, most_bins)
    groups = np.arange(len(before))
    if np.count_nonzero(before + now) > n_bins:
        shares = before / max(before.sum(), 1) + now / max(now.sum(), 1)
        middles = (shares.cumsum() - shares / 2) / shares.sum()
        groups = np.unique(np.minimum(middles * n_bins // 1, n_bins - 1), return_inverse=True)[1]
    return np.bincount(groups, before), np.bincount(groups, now), groups


def _longer_or_shorter(before: NDArray[np.float64], now: NDArray[np.float64]) -> str:
    return "longer texts" if (now - before) @ np.arange(len(now)) > 0 else "shorter texts"


def _moved(what: str, before: float, now: float) -> str:
    return f"{what}: {_percent(now)} of rows, was {_percent(before)}"


def _percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.01 else f"{share:.0%}"


def _quoted(level: Level) -> str:
    return repr(one_line(level)[:_LONGEST_NAME]) if isinstance(level, str) else str(level)
