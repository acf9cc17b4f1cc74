import time

import numpy as np
import pytest

from mimolink.core import cancellation
from mimolink.core.blas import _libraries
from mimolink.core.parallel import cores, in_chunks


def test_chunks_come_back_in_order():
    doubled, negated = in_chunks("test", 3, lambda rows: (2 * rows, -rows), np.arange(20))
    assert (doubled.tolist(), negated.tolist()) == ([*range(0, 40, 2)], [*range(0, -20, -1)])


@pytest.mark.skipif(cores() < 2, reason="needs two chunks at once")
def test_a_failed_chunk_stops_the_others_and_is_the_error():
    begun = []

    def work(rows):
        begun.append(rows[0])
        if rows[0] == 1:
            raise ZeroDivisionError
        deadline = time.monotonic() + 20
        while not cancellation.flag()[0]:
            assert time.monotonic() < deadline
        cancellation.check()

    with pytest.raises(ZeroDivisionError):
        in_chunks("test", 1, work, np.arange(1000))
    assert len(begun) <= cores()


def test_blas_has_one_thread_during_a_job_and_the_callers_own_after_it():
    def threads(_=None):
        return np.array([max(pool["num_threads"] for pool in blas.info())])

    blas = _libraries().select(user_api="blas")
    with blas.limit(limits=2):
        assert in_chunks("test", 1, threads, np.zeros(3)).tolist() == [1, 1, 1]
        assert threads() == 2
