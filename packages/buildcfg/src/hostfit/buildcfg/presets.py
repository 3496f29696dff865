"""Adds hostfit's presets to CMakeUserPresets.json, and leaves the user's own as they are."""

import json
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from hostfit.datafiles import digest, read_text
from hostfit.processes import BuildError

FILE = "CMakeUserPresets.json"
_VERSION = 3  # CMake 3.21. One that is too high for a reader disables every preset.
_MAX_BYTES = 16 << 20


def presets_text(
    path: Path,
    name: str,
    *,
    folder: Path,
    settings: Mapping[str, str],
    environment: Mapping[str, str],
    vendor: Mapping[str, object],
    jobs: int,
    note: Callable[[str], None] = lambda text: None,
) -> str:
    """Return the file with a configure, a build and a test preset under this name.

    One that the user has edited stays as it is.
    """
    text = read_text(path, _MAX_BYTES) if path.exists() else ""
    data: dict[str, Any] = _parse(text, path) if text.strip() else {"version": _VERSION}
    data["version"] = max(data["version"], 2)  # the first with build and test presets
    ours: dict[str, dict[str, Any]] = {
        "configurePresets": {
            "generator": "Ninja",
            "binaryDir": _literal(str(folder)),
            "cacheVariables": {key: _literal(value) for key, value in settings.items()},
            "environment": {key: _literal(value) for key, value in environment.items()},
            "warnings": {"unusedCli": False},
        },
        "buildPresets": {"configurePreset": name, "jobs": jobs},
        "testPresets": {"configurePreset": name, "output": {"outputOnFailure": True}},
    }
    for kind, preset in ours.items():
        presets = data.setdefault(kind, [])
        at = next((at for at, each in enumerate(presets) if each.get("name") == name), len(presets))
        if any("hostfit" not in each.get("vendor", ()) for each in presets[at : at + 1]):
            raise BuildError(f"{path} has a preset of your own named {name}. Rename it.")
        preset = {"name": name} | preset
        if presets[at:] and _is_edited(presets[at], preset):
            note(f"You have edited {name} in {path}, so it stays. hostfit does not build with it.")
        else:
            sealed = preset | {"vendor": {"hostfit": {**vendor, "digest": _digest(preset)}}}
            presets[at : at + 1] = [sealed]
    indent = re.search(r"\n([ \t]+)", text)
    result = json.dumps(data, indent=indent[1] if indent else 2, ensure_ascii=False) + "\n"
    return result.replace("\n", "\r\n") if "\r\n" in text else result


def _is_edited(found: dict[str, Any], wanted: dict[str, Any]) -> bool:
    ours = found["vendor"]["hostfit"] if len(found["vendor"]) == 1 else None
    if not isinstance(ours, dict):
        return True
    content = {key: value for key, value in found.items() if key != "vendor"}
    if "digest" in ours:
        return bool(ours["digest"] != _digest(content))
    # 0.2.0 wrote no digest. Under one name, only these differ from run to run.
    return _without_varying(content) != _without_varying(wanted)


def _without_varying(value: object) -> object:
    if not isinstance(value, dict):
        return value
    varying = ("jobs", "CMAKE_MAKE_PROGRAM", "CMAKE_INSTALL_PREFIX")
    return {key: _without_varying(each) for key, each in value.items() if key not in varying}


def _digest(preset: Mapping[str, Any]) -> str:
    return digest(preset)[:12]


def _parse(text: str, path: Path) -> dict[str, Any]:
    try:
        data = json.loads(text)
        lists = [data.get(f"{kind}Presets", []) for kind in ("configure", "build", "test")]
        is_sound = all(isinstance(e, list) and all(isinstance(p, dict) for p in e) for e in lists)
        if not is_sound or not isinstance(data.get("version"), int):
            raise ValueError("it lacks a version, or its presets are not lists of objects")
    except (ValueError, AttributeError, RecursionError) as error:
        raise BuildError(
            f"{path} cannot be added to: {error}. Mend it, or give --no-presets."
        ) from error
    return dict(data)


def _literal(text: str) -> str:
    return text.replace("$", "${dollar}")
