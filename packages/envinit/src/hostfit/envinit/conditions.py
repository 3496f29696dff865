"""Where a part of a profile was shown to help."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Conditions:
    any_processor: bool = False  # otherwise only the kind that the profile was fitted on
    instructions: tuple[str, ...] = ()  # kernel flag names that its library needs
    cores: int | None = None  # that were usable when it was measured
    threads: int | None = None  # that it was measured with
