"""From a user's options to the pipeline of the target's backend."""

from pathlib import Path
from typing import Any

from hostfit.datafiles import DataFolders
from hostfit.datafiles.options import fill, given_among, options_of, refuse_unknown
from hostfit.hwinfo import ToolkitSpec, probe

from ..errors import UsageError
from .backends import all_options, class_of
from .options import LibraryOptions
from .stages import Observer, Pipeline, Values
from .targets import find_target


def tune(
    given: Values, settings: Values, data: DataFolders, work_root: Path, observer: Observer
) -> dict[str, Any]:
    """An option of another backend is refused if it is given, and ignored if it is a setting."""
    given = {
        n: v for n, v in given_among(given).items() if v != "" or n not in ("policy", "shapes")
    }
    common = fill(LibraryOptions, _of(LibraryOptions, given), {})
    target = find_target(common.target, data)
    kind, record = class_of(target.backend, "Pipeline"), class_of(target.backend, "Options")
    if foreign := given.keys() - _of(LibraryOptions, given) - _of(record, given).keys():
        refuse_unknown(foreign, all_options())
        flags = ", ".join(each.flag for each in all_options() if each.name in foreign)
        raise UsageError(
            f"the target {target.name} does not take {flags}. "
            "Leave that out; --help lists the options of each kind of target."
        )
    values = kind.option_values(target, _of(record, given), _of(record, settings), data)
    options = fill(record, values, {})
    toolkits = [data.load(ToolkitSpec, "toolkits", kind.TOOLKIT)] if kind.TOOLKIT else []
    work = common.work or work_root / kind.work_name(target, options)
    pipeline: Pipeline = kind(
        target, probe(), work, options, *toolkits, until=common.until, log_dir=common.log_dir
    )
    redo = common.redo
    report = pipeline.plan(redo=redo) if common.plan else pipeline.run(redo=redo, observer=observer)
    head = {"target": target.name, "work": pipeline.work}
    return {**head, "stages": report.stages, "problems": report.problems, **report.results}


def _of(record: type[Any], values: Values) -> dict[str, Any]:
    return {each.name: values[each.name] for each in options_of(record) if each.name in values}
