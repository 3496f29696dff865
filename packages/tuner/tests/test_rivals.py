"""Rivals are timed alike. These timers make their seconds up."""

from hostfit.tuner.engine import rivals


def test_with_two_pools_each_size_gets_its_own_batch_and_as_many_samples(monkeypatch):
    monkeypatch.setattr(rivals, "_alone", lambda timer, calls: woken.append(timer) or 0)
    seconds, woken, turns = [1e-3, 1e-6] * 2, [], []

    def timer_for(at):
        return lambda calls: turns.append((at, calls)) or seconds[at]

    samples = rivals.interleaved([*map(timer_for, range(4))], 0, 3, pools=[0, 0, 1, 1])
    assert samples == [[each] * 3 for each in seconds]
    assert {calls for at, calls in turns if at % 2} == {1, 200}
    assert len(woken) == 6
