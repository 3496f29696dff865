"""Gives git settings through the environment, which leaves the user's files alone."""

from collections.abc import Mapping


def with_git_settings(environ: Mapping[str, str], settings: Mapping[str, str]) -> dict[str, str]:
    count = environ.get("GIT_CONFIG_COUNT", "")
    first = int(count) if count.isdecimal() else 0
    result = {**environ, "GIT_CONFIG_COUNT": str(first + len(settings))}
    for at, (key, value) in enumerate(settings.items(), first):
        result |= {f"GIT_CONFIG_KEY_{at}": key, f"GIT_CONFIG_VALUE_{at}": value}
    return result
