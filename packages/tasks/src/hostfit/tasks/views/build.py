"""How the `build.*` tasks show options, values and results."""

import sys
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from hostfit.buildcfg import Configuration, Option

from ..output import print_table, printable
from .progress import Progress


class LiveView(Progress):
    def notice(self, text: str) -> None:
        super().notice(f"note: {printable(text)}")

    def show(self, configuration: Configuration) -> None:
        self.stop()
        print_values(configuration)


def print_options(own: Sequence[Option], vendored: Sequence[Option], with_vendored: bool) -> None:
    print_table([("option", "type", "default", "help"), *map(_row, own)], "<<<<")
    if vendored and with_vendored:
        print("\nOf vendored libraries:")
        print_table([*map(_row, vendored)], "<<<<")
    elif vendored:
        print(f"\nVendored libraries have {len(vendored)} more, which --all lists.")


def _row(option: Option) -> tuple[str, ...]:
    notes = (
        option.condition and f"[if {option.condition.replace(';', ' and ')}]",
        option.choices and f"[{' | '.join(option.choices)}]",
        not option.settable and not option.condition and "[forced]",
    )
    help = " ".join([*option.help.split(), *(str(each) for each in notes if each)])
    default = textwrap.shorten(option.default or "-", 30, placeholder="...")
    return tuple(map(printable, (option.name, option.type, default, help)))


def print_values(configuration: Configuration) -> None:
    rows = [(name, each.source, each.value) for name, each in configuration.values.items()]
    rows += [
        (f"${name}", "for the environment", text)
        for name, text in configuration.environment.items()
    ]
    for name, option in configuration.options.items():
        is_choice = not option.vendored and (option.settable or option.condition)
        if name not in configuration.values and is_choice and option.value is not None:
            source = option.where if "config.cmake" in option.where else "the project's default"
            rows.append((name, source, option.value))
    print_table([("name", "from", "value"), *([*map(printable, row)] for row in rows)], "<<<")
    print(flush=True)


def print_outcome(report: Mapping[str, Any]) -> None:
    if tests := report.get("tests"):
        for name, text in list(tests.failed.items())[:3]:
            print(f"{name}: " + text.replace("\n", "\n  "), file=sys.stderr)
        counts = f"{len(tests.passed)} passed, {len(tests.failed)} failed"
        counts += f", {len(tests.skipped)} skipped" if tests.skipped else ""
        print(
            "Tests:", counts if tests.passed or tests.failed or tests.skipped else "there are none"
        )
    print(f"Build folder: {report['build_dir']}")
    if report.get("installed"):
        print(f"Installed in: {report['installed']}")
    if report["preset"]:
        print(f"Preset: {report['preset']}, in {report['written']}")
    elif report["written"]:
        print(f"Written: {report['written']}")
