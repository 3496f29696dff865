import json
import shutil
import threading

import pytest

from hostfit.buildcfg import MissingPrerequisites, Problem
from hostfit.datafiles import SettingsError
from hostfit.hwinfo import probe
from hostfit.tuner import Observer, Pipeline, Policy, Target, TunerError, UsageError, load_target
from hostfit.tuner.pipeline.stages import Outcome, Stage


class Letters(Target):
    ALL_STAGES = ("upper", "count")


class LetterPipeline(Pipeline):
    """Writes a file in capitals, then counts its letters."""

    problems = ()

    def __init__(self, folder, **more):
        target = Letters("letters", "test", "", Letters.ALL_STAGES, Policy.FASTER)
        super().__init__(target, probe(), folder / "work", **more)
        self.source = folder / "source.txt"

    def midway(self):
        pass

    def _stages(self):
        def upper(step):
            (step.output("upper") / "text").write_text(self.source.read_text().upper())
            self.midway()
            return Outcome("shouted")

        def count(step):
            letters = len((self.work / "upper/text").read_text())
            return Outcome(f"{letters} letters", {"letters": letters})

        return {
            "upper": Stage(upper, lambda: {"source": self.source}, ("upper",)),
            "count": Stage(count, lambda: {"text": self.work / "upper"}),
        }

    def _problems(self):
        return list(self.problems)

    def _results(self, stages):
        return stages["count"].facts if "count" in stages else {}


@pytest.fixture
def pipeline(tmp_path):
    pipeline = LetterPipeline(tmp_path)
    pipeline.source.write_text("abc")
    return pipeline


def statuses(report):
    return [stage.status.value for stage in report.stages]


def test_a_stage_runs_again_only_when_the_content_of_its_inputs_changes(pipeline):
    assert statuses(pipeline.run()) == ["done", "done"]
    pipeline.source.write_text("abc")
    again = pipeline.run()
    assert (statuses(again), again.results) == (["skipped", "skipped"], {"letters": 3})
    pipeline.source.write_text("Abc")
    changed = pipeline.run()
    assert (statuses(changed), changed.stages[0].reason) == (["done", "skipped"], "changed: source")
    assert statuses(pipeline.run(redo=True)) == ["done", "done"]
    assert (pipeline.work / "logs/count.log").read_text() == "3 letters\n"


@pytest.mark.parametrize("error", [TunerError("broke"), KeyboardInterrupt()])
def test_a_half_run_stage_leaves_the_old_output_and_never_counts(pipeline, error):
    def fail():
        raise error

    pipeline.run()
    pipeline.source.write_text("other")
    pipeline.midway = fail
    with pytest.raises(type(error)):
        pipeline.run()
    assert (pipeline.work / "upper/text").read_text() == "ABC"
    assert not list(pipeline.work.glob(".hostfit/scratch/*"))
    del pipeline.midway
    pipeline.source.write_text("abc")
    assert pipeline.run().stages[0].reason == "its last run did not finish"


def test_a_damaged_record_does_not_count_and_a_newer_one_is_refused(pipeline):
    pipeline.run()
    record = pipeline.work / ".hostfit/upper.json"
    record.write_text(record.read_text()[:40])
    assert statuses(pipeline.run()) == ["done", "skipped"]
    record.write_text('{"format": 2}')
    with pytest.raises(TunerError, match="newer hostfit"):
        pipeline.run()


def test_files_that_hostfit_did_not_write_are_set_aside(pipeline):
    pipeline.run()
    (pipeline.work / "upper/text").write_text("edited")
    (pipeline.work / "upper/notes").write_text("mine")
    assert statuses(pipeline.run()) == ["done", "skipped"]
    assert {path.name: path.read_text() for path in pipeline.work.glob("upper/*")} == {
        "text": "ABC"
    }
    kept = {path.name: path.read_text() for path in pipeline.work.glob("set-aside/1/upper/*")}
    assert kept == {"text": "edited", "notes": "mine"}


def test_a_link_to_a_folder_is_set_aside_and_not_written_through(pipeline, tmp_path):
    def write_deeper():
        (staged,) = pipeline.work.glob(".hostfit/scratch/*/upper")
        (staged / "deeper").mkdir()
        (staged / "deeper/text").write_text("ours")

    pipeline.run()
    (mine := tmp_path / "mine").mkdir()
    (mine / "text").write_text("mine")
    (pipeline.work / "upper/deeper").symlink_to("../../mine")
    pipeline.midway = write_deeper
    pipeline.run(redo=True)
    assert (pipeline.work / "upper/deeper/text").read_text() == "ours"
    assert (pipeline.work / "set-aside/1/upper/deeper").samefile(mine)
    assert (mine / "text").read_text() == "mine"


def test_a_folder_of_the_users_is_refused_before_anything_is_written(pipeline):
    (pipeline.work / "upper").mkdir(parents=True)
    (mine := pipeline.work / "upper/settings.yaml").write_text("mine")
    with pytest.raises(MissingPrerequisites, match=r"(?s)upper is not hostfit's.*--work"):
        pipeline.run()
    assert sorted(pipeline.work.rglob("*")) == [mine.parent, mine]
    assert pipeline.plan().problems


def test_another_backends_kernels_are_not_replaced(pipeline):
    pipeline.run()
    (logic := pipeline.work / "library/merge/host.yaml").parent.mkdir(parents=True)
    logic.touch()
    record = {"format": 1, "files": {"library/merge/host.yaml": "its digest"}}
    (pipeline.work / ".hostfit/merge.json").write_text(json.dumps(record))
    with pytest.raises(MissingPrerequisites, match="kernels of the target host"):
        pipeline.run()


def is_private(path):
    return path.stat().st_mode & 0o077 == 0


def test_logs_are_private_and_leave_the_users_logs_and_folder_alone(pipeline, tmp_path):
    assert all(is_private(each.log) for each in pipeline.run().stages)
    assert is_private(pipeline.logs)
    (folder := tmp_path / "my logs").mkdir()
    (mine := folder / "count.log").write_text("mine")
    before = mine.stat(), folder.stat().st_mode
    for redo in (True, True, False):
        logs = [each.log for each in LetterPipeline(tmp_path, log_dir=folder).run(redo=redo).stages]
        assert logs == [folder / "upper.log", folder / "count.1.log"]
    assert ((mine.stat(), folder.stat().st_mode), len([*folder.iterdir()])) == (before, 3)
    assert all(map(is_private, logs))


def test_the_logs_of_a_release_with_no_receipts_are_closed_and_their_edits_kept(pipeline):
    pipeline.run()
    shutil.rmtree(pipeline.work / ".hostfit/receipts")
    logs = [*pipeline.logs.iterdir()]
    for path in logs:
        path.chmod(0o644)
    (pipeline.logs / "count.log").write_text("3 letters\nmy note\n")
    assert statuses(pipeline.run()) == ["skipped", "skipped"]
    assert all(map(is_private, logs))
    pipeline.run(redo=True)
    assert {path.name for path in pipeline.logs.iterdir()} == {
        *("upper.log", "count.log", "count.log.~1~")
    }
    assert "my note" in (pipeline.logs / "count.log.~1~").read_text()


def test_a_plan_changes_nothing(pipeline):
    assert statuses(pipeline.plan()) == ["planned", "planned"]
    assert not pipeline.work.exists()
    pipeline.run()
    assert statuses(pipeline.plan()) == ["skipped", "skipped"]
    pipeline.source.write_text("other")
    reasons = [stage.reason for stage in pipeline.plan().stages]
    assert reasons == ["changed: source", "if upper changes its inputs"]


def test_all_prerequisites_are_named_before_anything_is_written(pipeline):
    pipeline.problems = (Problem("No ink.", "Buy some."), Problem("No paper.", "Find some."))
    with pytest.raises(MissingPrerequisites, match=r"(?s)2 prerequisites.*ink.*paper"):
        pipeline.run()
    assert not pipeline.work.exists()
    assert pipeline.plan().problems == pipeline.problems


def test_until_stops_at_a_stage_and_refuses_a_typo(pipeline, tmp_path):
    assert statuses(LetterPipeline(tmp_path, until="upper").run()) == ["done"]
    with pytest.raises(UsageError, match="Did you mean count"):
        LetterPipeline(tmp_path, until="cuont")


def test_a_second_run_waits_for_the_first(pipeline, tmp_path):
    waiting, reports = threading.Event(), []

    class Waiter(Observer):
        def notice(self, text):
            waiting.set()

    second = threading.Thread(
        target=lambda: reports.append(LetterPipeline(tmp_path).run(observer=Waiter()))
    )

    def start_second():
        second.start()
        assert waiting.wait(60)

    pipeline.midway = start_second
    assert statuses(pipeline.run()) == ["done", "done"]
    second.join()
    assert statuses(reports[0]) == ["skipped", "skipped"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("backend: host", "backend: hots"), "Did you mean host"),
        (("search, merge", "search, mrege"), "Did you mean merge"),
        (("search, merge", "merge, search"), "must follow this order"),
        (("workload", "worklod"), "Did you mean workload"),
    ],
)
def test_a_faulty_target_file_is_refused(tmp_path, change, message):
    text = "backend: host\nsummary: x\nstages: [search, merge]\npolicy: faster\nworkload: w\n"
    path = tmp_path / "mine.yaml"
    path.write_text(text)
    assert load_target(path).name == "mine"
    path.write_text(text.replace(*change))
    with pytest.raises(SettingsError, match=f"mine.yaml.*{message}"):
        load_target(path)
