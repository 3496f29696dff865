"""A timing knows whether its threads had to wait. The waiting here is real."""

import hashlib
import threading
import time

import pytest

from hostfit.processes import TooBusy, stopwatch
from hostfit.processes.stopwatch import Stopwatch, Waiting


def compute(seconds=0.03):
    start = time.thread_time()
    while time.thread_time() < start + seconds:
        hashlib.sha256(bytes(1 << 16))  # which lets other threads run
    return seconds


def test_a_crowded_thread_has_waited_whether_or_not_it_also_sleeps(crowd):
    with crowd(3):
        for work in (compute, lambda: (time.sleep(0.001), compute())):
            waiting = Waiting()
            work()
            assert waiting.read()[1] > 0.3


def test_the_waiting_of_another_thread_counts_too(crowd):
    is_over = threading.Event()

    def work():
        while not is_over.is_set():
            compute(0.001)

    with crowd(3):
        (other := threading.Thread(target=work)).start()
        waiting = Waiting()
        time.sleep(0.2)
        share = waiting.read()[1]
        is_over.set()
        other.join()
    assert share > 0.3


def test_a_sleep_is_no_waiting():
    assert Stopwatch(allow_busy=False).time(lambda: time.sleep(0.05) or 7) == 7


def test_on_a_crowded_cpu_no_long_timing_is_given_unless_that_is_allowed(crowd, monkeypatch):
    monkeypatch.setattr(stopwatch, "_MOST_DEBT_SECONDS", 0.1)
    with crowd(3):
        assert Stopwatch(allow_busy=True).time(compute) == 0.03
        with pytest.raises(TooBusy, match=r"too busy.*--allow-busy"):
            Stopwatch(allow_busy=False).time(compute)


@pytest.mark.parametrize(
    ("shares", "chosen"),
    [([0.01], 0), ([0.9, 0.8, 0.7, 0.6, 0], 4), ([0.12, 0.05, 0.1], 1), ([0.5, 0.5, 0.5, 0.1], 3)],
)
def test_a_timing_is_repeated_until_one_is_clean_or_ordinary(monkeypatch, shares, chosen):
    left, tries = iter(shares), iter(range(9))
    monkeypatch.setattr(Waiting, "read", lambda _: (1, next(left)))
    assert Stopwatch(allow_busy=False).time(lambda: next(tries)) == chosen
    assert next(tries) == len(shares)
