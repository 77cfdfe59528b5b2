import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from segstudio.core._support import parallel
from segstudio.core._support.cache import MemoryCache
from segstudio.core._support.parallel import core_count, parallel_map, serial, split


@pytest.fixture
def three_cores(monkeypatch):
    monkeypatch.setattr(parallel, "core_count", lambda: 3)


def test_items_run_side_by_side_and_come_back_in_order(three_cores):
    together = threading.Barrier(3, timeout=30)

    def square(number):
        together.wait()
        return number**2

    assert parallel_map(square, iter(range(6))) == [0, 1, 4, 9, 16, 25]
    assert parallel_map(square, []) == []


def test_a_failure_reaches_the_caller(three_cores):
    with pytest.raises(ZeroDivisionError):
        parallel_map(lambda number: 1 / number, [3, 2, 0, 1])


def test_work_that_is_already_spread_is_not_spread_again():
    before = core_count()
    assert parallel_map(lambda _: core_count(), range(4)) == [1] * 4
    with serial():
        assert set(parallel_map(lambda _: threading.get_ident(), range(9))) == {threading.get_ident()}
    assert core_count() == before


def test_split(three_cores):
    assert split(10) == [range(3), range(3, 6), range(6, 10)]
    assert split(10, least=4) == [range(5), range(5, 10)]
    assert split(10, least=50) == [range(10)]


def block(size):
    return np.zeros(size, np.uint8)


def test_the_cache_drops_the_least_recently_used_but_keeps_the_newest():
    cache = MemoryCache(100)
    for key in "aab":
        cache.put(key, block(40))
    cache.peek("a")
    cache.put("c", block(40))
    assert [key for key in "abc" if cache.peek(key) is not None] == ["a", "c"]
    cache.put("d", block(500))
    assert cache.nbytes == cache.peek("d").nbytes == 500
    cache.clear()
    assert cache.nbytes == 0 and cache.peek("d") is None


def test_threads_that_ask_together_share_one_value_and_hold_up_no_other_key():
    cache, started, release = MemoryCache(100), threading.Event(), threading.Event()

    def make():
        started.set()
        assert release.wait(30)
        return block(1)

    with ThreadPoolExecutor(4) as pool:
        answers = [pool.submit(cache.get, "slow", make) for _ in range(4)]
        assert started.wait(30)
        assert cache.get("other", lambda: block(2)).size == 2
        release.set()
    assert len({id(answer.result()) for answer in answers}) == 1


def test_a_failure_is_not_cached():
    cache = MemoryCache(100)
    with pytest.raises(ValueError, match="negative"):
        cache.get("key", lambda: block(-1))
    assert cache.get("key", lambda: block(3)).size == 3
