"""What counts as a changed answer."""

import json
import random
import uuid

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hostfit.fit import FitOptions
from hostfit.fit.answers.answers import Answers
from hostfit.fit.answers.arithmetic import Arithmetic
from hostfit.fit.running import excerpts
from hostfit.fit.running.excerpts import Excerpt
from hostfit.fit.running.load_reports import split_reports
from hostfit.fit.running.runs import Printed, Run

seeded = settings(derandomize=True, max_examples=200, deadline=None)
TEXTS = st.lists(
    st.sampled_from([*"ab1 .-e,[:\n\n\r", "0.25", "1e999", "nan", " ms", "time ", "é", "99"])
).map("".join)


def run(out, err="", *, value=1, **more):
    printed = Printed(out, **more), Printed(err)
    return Run(1, value, 130 << 20, printed=printed, reports=split_reports(out)[1])


def learnt(*defaults, **options):
    first, *others = (each if isinstance(each, Run) else run(each) for each in defaults)
    answers = Answers(FitOptions(["true"], **options), first)
    for each in others:
        answers.learn(each)
    return answers


@pytest.mark.parametrize(
    ("default", "other"),
    [
        ("sum 1234.5678", "sum 1234.6001"),
        ("loss 0.312", "loss 0.313"),
        ("1.000e-07", "1.001e-07"),
        ("3", "2.99999999"),
        ("-0.0000", "0.0000"),
        ("[ 1.5  -0.25]", "[1.50001 -0.25  ]"),
        ("[0.91234567, 0.00012345, -1.2345678]", "[0.91234567, 0.00012391, -1.2345678]"),
        ("took 2s, 17 ms each", "took 1s, 9 ms each"),
        ("elapsed: 2\nseconds=3\nreal\t0m2.1s", "elapsed: 1\nseconds=1\nreal\t0m1.0s"),
        ('{"latency_ms": 12, "tokens_per_second": 3}', '{"latency_ms": 5, "tokens_per_second": 7}'),
        ('"latency_ms": {"p50": 20, "p99": 24}', '"latency_ms": {"p50": 10, "p99": 12}'),
        ("took 1.60ms", "took 640.00us"),
        ("step 1.20s/it", "step 1.61it/s"),
        ("epoch done in 0:42", "epoch done in 0:21"),
        ("-------- results ------\n|  a  |", "--- results ----\n| a |"),
        ("ok 3 ■■■■■■", "ok 3 ■■"),
        ("100%|##| 2/2 [00:30<00:00,  1.50s/it, loss=1]", "100%|##| 2/2 [00:01<00:00, 9.66it/s]"),
        ("peak 120 MiB on 2 threads, 31.5 it/s", "peak 150 MiB on 1 thread, 60.0 it/s"),
        ("10%\r50%\r100%\nend\r\n", "70%\r100%\nend\r\n"),
        ("nan is expected", "nan  is expected"),
    ],
)
def test_rounding_and_timings_are_no_change(default, other):
    assert learnt(default, default).change_in(run(other, value=0.5)) is None


@pytest.mark.parametrize(
    ("default", "other"),
    [
        ("sum 1234.5678", "sum 1234.9"),
        ("sum 1234.5678", "sum nan"),
        ("sum 0.5", "sum 0.59"),
        ("sum 1.5", "sum -1.5"),
        ("label POSITIVE", "label NEGATIVE"),
        ("token 50256", "token 50257"),
        ("id 12345678901234567890", "id 12345678901234567891"),
        ("answer 42 seconds 2", "answer 43 seconds 1"),
        ("took 3 s: 42", "took 3 s: 41"),
        ("took 3 s", "took nan s"),
        ("real: 0.97", "real: 0.03"),
        ("speed = 3.200", "speed = 99.000"),
        ("lr 0.000010 loss 2.3 a 1.0 b 2.0", "lr 0.000015 loss 2.3 a 1.0 b 2.0"),
        ("sha 3f2a91", "sha 3f2a92"),
        ("[1.0, 2.0, 3.0]", "[1.0, 2.0]"),
        ("a\nb", "b\na"),
        ("a\nb", "a"),
        ("a", "a\nfallback"),
        ("r 1\nr 2\nr 3", "r 1\nr 2"),
        ("", "error"),
        ("[0. 1. 1.]", "[1. 0. 0.]"),
        ("p 1e-07", "p 2e-07"),
        ("bond duration: 7.25", "bond duration: 912.5"),
        ("bond duration: 7.25", "bond duration: 7.95"),
        ("delivery in 35 minutes", "delivery in 18 minutes"),
        ("wind 12.5 m/s", "wind 99.1 m/s"),
        ("disk needed: 16 GB", "disk needed: 8 GB"),
        ("found 300 threads in the forum", "found 200 threads in the forum"),
        ("due 2027-01-05", "due 2027-03-09"),
        ("read2 *", "read2 +"),
        ("9%|#| 2/2 [00:30<00:00, 1.5s/it, loss=1]", "9%|#| 2/2 [00:30<00:00, 1.5s/it, loss=nan]"),
        ("AC---GT", "AC----GT"),
        ("#..#\n.##.", "#..#\n####"),
    ],
)
def test_a_changed_number_word_or_line_is_found(default, other):
    assert learnt(default, default).change_in(run(other, value=0.5))


def test_a_new_warning_is_no_change_but_a_new_error_is():
    assert learnt("3").change_in(run("3", "UserWarning: an error is possible")) is None
    assert "40 records" in learnt("3").change_in(run("3", "ERROR: 40 records failed"))


def test_a_moment_is_free_once_it_has_moved_on():
    answers = learnt("2026-12-26 23:59:58,120 INFO sum 3", "2026-12-26 23:59:59,120 INFO sum 3")
    assert answers.change_in(run("2026-12-27 00:00:01,007 INFO sum 3")) is None
    assert answers.change_in(run("2026-12-27 00:00:01,007 INFO sum 4"))


def test_a_slowed_run_tells_timings_from_results_whatever_their_words():
    answers = learnt(*["duration 7.25, ticks 40, 2"] * 2, metric=r", (\d)$")
    faster = run("duration 3.61, ticks 20, 1", value=0.5)
    assert answers.change_in(faster)
    answers.learn_slowed(run("duration 7.25, ticks 81, 4", value=2))
    assert answers.change_in(run("duration 7.25, ticks 20, 1", value=0.5)) is None
    assert answers.change_in(faster)


@pytest.mark.parametrize(
    ("default", "other"),
    [
        ("Latency:\n1 [5]\n2 [3]\n3 [0]", "Latency:\n1 [8]\n2 [0]\n3 [0]"),
        ("5 ms: 1\n10 ms: 7\n20 ms: 2", "5 ms: 8\n10 ms: 2\n20 ms: 0"),
        ("slow 3 |###", "slow 0 |"),
        ("histogram 1 7 2", "histogram 8 2 0"),
    ],
)
def test_a_histogram_is_blamed_only_on_a_part_that_could_change_an_answer(default, other):
    answers, changed = learnt(f"{default}\nsum 4"), run(f"{other}\nsum 4")
    blamed = [each for each in Arithmetic if answers.change_in(changed, each)]
    assert blamed == [Arithmetic.REORDERED, Arithmetic.ROUNDED, Arithmetic.UNKNOWN]
    assert answers.change_in(run(f"{other}\nsum 5"), Arithmetic.SAME)


def test_only_checked_kernels_may_drift_and_only_so_far():
    answers = learnt("loss 0.52310")
    kept = [each for each in Arithmetic if not answers.change_in(run("loss 0.52410"), each)]
    assert kept == [Arithmetic.CHECKED]
    assert answers.change_in(run("loss 0.54"), Arithmetic.CHECKED)
    assert learnt("0.52310", tolerance=1e-4).change_in(run("0.52410"), Arithmetic.CHECKED)


def test_a_bar_a_timing_or_a_log_is_no_answer_for_a_part_that_needs_one():
    bar = "Batches: 100%|██████████| 4/4 [00:02<00:00,  1.91it/s]"
    answers = learnt(*(run(f"took 2.{n} s\n======", f"Loading the model\n{bar}") for n in (1, 7)))
    assert [each for each in Arithmetic if not answers.can_judge(each)] == [*Arithmetic][-2:]
    assert learnt("POSITIVE").can_judge(Arithmetic.UNKNOWN)


def test_a_line_that_comes_and_goes_excuses_no_other():
    answers = learnt("retrying\nsum 3\nmean 4", "sum 3\nmean 4", "sum 3\nmean 4\nslow disk")
    assert answers.change_in(run("sum 3\nmean 4")) is None
    assert answers.change_in(run("sum 3\nmean 4\nerrors 9"))
    assert answers.change_in(run("retrying\nsum 5\nmean 4"))


def test_the_line_that_differs_is_shown_where_it_differs():
    assert learnt("a\nsum 1.5\nb").change_in(run("a\nsum nan\nb")) == "'sum 1.5' became 'sum nan'"
    long = "7 " * 500
    assert "7 8 end' became '... 7 7" in learnt(f"{long}8 end").change_in(run(f"{long}9 end"))


def test_what_varies_by_default_is_free_and_the_rest_of_its_line_is_not():
    answers = learnt("job 17 in /tmp/a_1x: 0.5000", "job 93 in /tmp/9-c: 0.5000")
    assert answers.change_in(run("job 4 in /tmp/zz.7-2: 0.5000")) is None
    assert answers.change_in(run("job 4 in /tmp/zz: 0.6000"))
    assert answers.change_in(run("job nan in /tmp/zz: 0.5000"))
    assert (answers.facts()["lines"], answers.facts()["numbers"]) == (1, 1)


@pytest.mark.parametrize("seed", range(20))
def test_ids_are_free_and_what_stands_between_them_is_not(seed):
    rng = random.Random(seed)

    def printed(label="cat", score=0.98):
        def row(n):
            first, last = uuid.UUID(int=rng.getrandbits(128)), f"{rng.getrandbits(64):016x}"
            return json.dumps({"n": n, "id": str(first), "label": label, "p": score, "trace": last})

        return "\n".join(map(row, range(20)))

    answers = learnt(printed(), printed())
    assert answers.change_in(run(printed())) is None
    assert answers.change_in(run(printed(label="dog")))
    assert answers.change_in(run(printed(score=0.12)))


def test_a_result_between_two_things_of_varying_length_stays():
    answers = learnt("in /a/b gave 0.50000 at x", "in /c gave 0.50001 at y-z-w")
    assert answers.change_in(run("in /d/e/f gave 0.50000 at u-v")) is None
    assert answers.change_in(run("in /d/e/f gave 0.70000 at u-v"))


def test_a_number_that_varies_may_not_become_null():
    assert learnt('{"loss": 0.39}', '{"loss": 0.52}').change_in(run('{"loss": null}'))


def test_shuffled_lines_are_compared_beside_one_that_varies():
    answers = learnt("run 5\na 1\nb 2\nc 3", "run 9\nc 3\na 1\nb 2")
    assert answers.change_in(run("run 7\nb 2\nc 3\na 1")) is None
    assert answers.change_in(run("run 7\nb 2\nc 4\na 1"))


def test_a_warning_may_go_away():
    assert learnt(run("1", "UserWarning: set V")).change_in(run("1")) is None
    assert learnt(run("warnings: 3")).change_in(run(""))


def test_a_column_that_often_varies_is_free_throughout():
    def table(*rows):
        return "".join(f"{at} {each}\n" for at, each in enumerate(rows))

    answers = learnt(table(1, 2, 3, 4), table(5, 6, 7, 4))
    assert answers.change_in(run(table(9, 9, 9, 9))) is None
    assert answers.change_in(run(table(9, 9, 9, 9).replace("3 ", "4 ")))


def test_lines_may_come_and_go_or_change_places_if_they_do_so_by_default():
    answers = learnt("wait 1\nwait 7\nsum 3", "wait 2\nsum 3")
    assert answers.change_in(run("sum 3")) is None
    assert answers.change_in(run("wait 5\nwait 6\nwait 7\nwait 8\nsum 4"))
    answers = learnt("a 1\nb 2\nc 3", "c 3\na 1\nb 2")
    assert answers.change_in(run("b 2\nc 3\na 1")) is None
    assert answers.change_in(run("b 2\nc 4\na 1"))


def test_standard_error_counts_but_may_gain_a_warning():
    answers = learnt(run("", "accuracy 0.913"))
    assert answers.change_in(run("", "tcmalloc: large alloc\naccuracy 0.913")) is None
    assert answers.change_in(run("", "accuracy 0.5"))
    assert answers.change_in(run("", "accuracy 0.913\nloss is nan"))


def test_the_metric_is_exempt_and_alone_is_nothing_to_compare():
    answers = learnt("score 2 for cat", metric=r"score (\S+)")
    assert answers.change_in(run("score 1 for cat")) is None
    assert answers.change_in(run("score 1 for dog"))
    assert learnt("score 2", "score 2", metric=r"score (\S+)").facts()["lines"] == 0


def test_a_run_that_is_cut_off_is_compared_as_far_as_both_got():
    def steps(*losses):
        return run("".join(f"step {n} loss {x}\n" for n, x in enumerate(losses)), is_cut=True)

    answers = learnt(steps(0.91, 0.82, 0.73), steps(0.91, 0.82))
    assert answers.change_in(steps(0.91, 0.82, 0.73, 0.64, 0.55)) is None
    assert answers.change_in(steps(0.91)) is None
    assert answers.change_in(steps(0.91, 0.82, 0.79, 0.64))
    assert answers.change_in(steps(0.91, 0.82, 0.73, "nan"))


@pytest.mark.parametrize("seed", range(5))
def test_both_ends_and_the_middle_of_a_long_output_count(monkeypatch, seed):
    monkeypatch.setattr(excerpts, "KEPT_BYTES", 700)
    rng = random.Random(seed)

    def printed(seconds, changed=None):
        rows = [f"row {'changed' if at == changed else at}" for at in range(500)]
        content, excerpt = "\n".join([f"s {seconds}", *rows, f"s {seconds}\n"]).encode(), Excerpt()
        while content:
            excerpt.add(content[: (count := rng.randrange(1, 300))])
            content = content[count:]
        return Run(1, 1, 0, printed=[excerpt.printed()])

    answers = learnt(printed(2), printed(2.125), metric=r"s (\S+)")
    assert answers.change_in(printed(0.0009765625)) is None
    assert all(answers.change_in(printed(1, at)) for at in range(0, 500, 7))
    assert "middle" in answers.change_in(printed(1, 250))


def test_answer_and_tolerance_say_what_counts():
    answers = learnt("backend A\nride time 100 min", answer=r"time (\S+)", tolerance=0.05)
    assert answers.change_in(run("backend B\nride time 104 min")) is None
    assert answers.change_in(run("backend A\nride time 106 min")) == "'100' became '106'"
    assert answers.change_in(run("backend A"))
    assert learnt("0.312", tolerance=0).change_in(run("0.313"))


def test_a_long_log_is_compared_without_a_quadratic_search():
    lines = [f"step {at} loss 0.5" for at in range(30_000)]
    other = ["start", *lines[:20_000], *lines[20_001:], "a", "b"]
    assert learnt("\n".join(lines)).change_in(run("\n".join(other))) == (
        "'step 0 loss 0.5' became 'start'"
    )


@seeded
@given(st.lists(TEXTS, min_size=1, max_size=4), st.booleans())
def test_no_default_run_is_a_change_once_it_is_learnt(texts, is_cut):
    runs = [run(each, is_cut=is_cut) for each in texts]
    answers = learnt(*runs)
    assert [answers.change_in(each) for each in runs] == [None] * len(runs)
    assert answers.facts()["lines"] <= texts[0].count("\n") + 1


@seeded
@given(TEXTS, TEXTS, st.floats(1, 1e6))
def test_a_wrong_result_is_found_among_any_other_lines(before, after, result):
    def printed(value):
        return run(f"{before}\nresult {value:.4f}\n{after}")

    answers = learnt(printed(result), printed(result))
    assert answers.change_in(printed(result * 1.00005)) is None
    assert answers.change_in(printed(result * 1.001))
