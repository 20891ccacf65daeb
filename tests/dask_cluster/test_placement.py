import pytest
from hypothesis import given
from hypothesis import strategies as st

from adastack.dask.placement import Room, require_room, share_out


@given(
    st.lists(st.integers(1, 100), min_size=1), st.lists(st.integers(1, 4), min_size=1, max_size=4)
)
def test_shares_are_even_to_within_a_partition(sizes, threads):
    speeds = {f"worker {number}": count for number, count in enumerate(threads)}
    holders = {number: ["worker 0"] for number in range(len(sizes))}
    shares = share_out(dict(enumerate(sizes)), holders, speeds, {})
    assert sorted(number for own in shares.values() for number in own) == list(holders)
    for address, own in shares.items():
        fair = sum(sizes) * speeds[address] / sum(threads)
        assert sum(sizes[number] for number in own) <= fair + len(threads) * max(sizes)


def test_partitions_that_are_spread_evenly_stay_where_they_are():
    holders = {0: ["b"], 1: ["a"], 2: ["a"], 3: ["b"]}
    shares = share_out(dict.fromkeys(holders, 9), holders, {"a": 1, "b": 1}, {})
    assert shares == {"a": [1, 2], "b": [0, 3]}


def test_a_new_worker_takes_over_what_was_lost():
    shares = share_out({1: 9, 3: 9}, {1: ["old"], 3: ["old"]}, {"old": 1, "new": 1}, {"old": 18})
    assert shares == {"new": [1, 3]}


def test_rows_that_cannot_fit_are_refused():
    workers = dict.fromkeys("ab", Room(1, 2**30))
    require_room(workers, 2 * 2**30)
    with pytest.raises(MemoryError, match=r"at least 3 GiB.* 2 worker.* 2 GiB"):
        require_room(workers, 3 * 2**30)
