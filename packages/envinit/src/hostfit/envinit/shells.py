"""Shell code. All text that enters it is quoted here."""

import enum
import os
import re
from collections.abc import Mapping, Sequence

from .plan import Action, Change, EnvError, Plan, additions, entries, is_name
from .transition import Transition


class Shell(enum.Enum):
    SH = "sh"
    BASH = "bash"
    ZSH = "zsh"
    DASH = "dash"
    FISH = "fish"

    @classmethod
    def of_parent(cls) -> "Shell":
        """The shell that started this process. SHELL names only the login shell."""
        try:
            with open(f"/proc/{os.getppid()}/comm") as file:
                return cls(file.read().strip())
        except (OSError, ValueError):
            return cls.SH

    def quote(self, text: str) -> str:
        if re.fullmatch(r"[\w@+:,./-][\w@+=:,./-]*", text, re.ASCII):  # zsh expands a leading =
            return text if ":=" not in text else f"'{text}'"
        if self is Shell.FISH:
            return "'" + re.sub(r"([\\'])", r"\\\1", text) + "'"
        return "'" + text.replace("'", "'\\''") + "'"

    def command(self, words: Sequence[str]) -> str:
        return " ".join(map(self.quote, words))

    def evaluating(self, words: Sequence[str]) -> str:
        """Return the line that applies the code which a command prints."""
        command = self.command(words)
        return f"{command} | source" if self is Shell.FISH else f'eval "$({command})"'

    def assignments(self, values: Mapping[str, str | None]) -> str:
        """Return code that exports each value, and unsets for None."""
        return "".join(f"{self._assignment(name, values[name])}\n" for name in values)

    def code(self, transition: Transition) -> str:
        """Return the code that makes a transition in the shell that it was worked out for.

        PATH is edited and not replaced: launchers such as pyenv's put their own folders into the
        PATH that this process sees.
        """
        values, lines = transition.differences, []
        old, new = (
            entries("PATH", env.get("PATH", "")) for env in (transition.before, transition.after)
        )
        if (
            old
            and new
            and not any(
                s.name == "PATH" and s.status in ("set", "restored") for s in transition.steps
            )
        ):
            values.pop("PATH", None)
            lines += [
                self._removal(entry)
                for entry in dict.fromkeys(old)
                if new.count(entry) < old.count(entry)
            ]
            lines += map(self._edit, additions("PATH", old, new, ""))
        return "".join(f"{line}\n" for line in lines) + self.assignments(values) + "true\n"

    def script(self, plan: Plan) -> str:
        """Return code that applies a plan to whatever environment it meets, with no hostfit."""
        lines = ["# Written by hostfit. Source this file; doing so again changes nothing."]
        for change in sorted(plan.changes, key=lambda change: not change.yields_to):
            lines.append(comment(f"{change.name}: {change.reason}"))
            lines += [self._edit(change)] if change.action is not Action.SKIP else []
        return "\n".join([*lines, "true\n"])

    def function(self, name: str, words: Sequence[str]) -> str:
        """Return a function that runs a command, and evaluates its output only if it succeeded."""
        command = self.command(words)
        if self is Shell.FISH:
            return (
                f"function {name}\n"
                f"    set -l code ({command} $argv); or return\n"
                "    string join -- \\n $code '' | source\n"
                "end\n"
            )
        return (
            f"{name}() {{\n"
            "    local __hostfit_code\n"
            f'    __hostfit_code=$({command} "$@") || return\n'
            '    eval "$__hostfit_code"\n'
            "}\n"
        )

    def _assignment(self, name: str, value: str | None) -> str:
        if not is_name(name) or "\0" in (value or ""):
            raise EnvError(f"{name!r} cannot be set from a shell")
        if self is Shell.FISH:
            return f"set -e {name};" if value is None else f"set -gx {name} {self.quote(value)};"
        return f"unset {name};" if value is None else f"export {name}={self.quote(value)};"

    def _edit(self, change: Change) -> str:
        name, value = change.name, self.quote(change.value)
        assign = self._assignment(name, change.value)
        first = change.action is Action.PREPEND
        owned = [name, change.yields_to] if change.yields_to else [name]
        if change.action is Action.SET:
            return assign
        if self is Shell.FISH:
            if change.action is Action.DEFAULT:
                return "".join(f'test -n "${each}"; or ' for each in owned) + assign
            joined = f'{value}:"${name}"' if first else f'"${name}":{value}'
            return (
                f'if test -z "${name}"; {assign} '
                f'else if not contains -- {value} (string split -- : "${name}"); '
                f"set -gx {name} {joined}; end;"
            )
        if change.action is Action.DEFAULT:
            return "".join(f'[ -n "${{{each}-}}" ] || ' for each in owned) + assign
        joined = (
            f'{value}"${{{name}:+:${name}}}"' if first else f'"${{{name}:+${{{name}}}:}}"{value}'
        )
        return f'case ":${{{name}-}}:" in *:{value}:*) ;; *) export {name}={joined};; esac;'

    def _removal(self, entry: str) -> str:
        value = self.quote(entry)
        if self is Shell.FISH:
            return f"if set -l at (contains -i -- {value} $PATH); set -e PATH[$at]; end;"
        return (
            f"case :$PATH: in *:{value}:*) PATH=:$PATH:; "
            f"PATH=${{PATH%%:{value}:*}}:${{PATH#*:{value}:}}; "
            "PATH=${PATH#:}; PATH=${PATH%:};; esac;"
        )


def comment(text: str) -> str:
    return "\n".join(f"# {line}".rstrip() for line in re.split(r"[\r\n]", text))
