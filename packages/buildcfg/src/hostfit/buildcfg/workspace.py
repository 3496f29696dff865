"""Gives each configuration a build folder and a preset, and remembers which request led to which.

A request that was planned before, in a tree whose CMake files have not changed, needs no survey.
"""

import contextlib
import hashlib
import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from hostfit.datafiles import lock, write_text
from hostfit.hwinfo import Machine

from . import presets
from .cache import read_cache
from .commands import Log
from .config_file import config_text
from .downloads import without_network
from .prerequisites import WrongRequest
from .project import Build
from .request import Configuration, Knowledge, Request, Value
from .sources import Tree
from .tool import CMake, ninja_program

FORMAT = 1
_STAMP = "hostfit-build.json"
_RELEVANT = re.compile(
    r"(CC|CXX|\w*FLAGS|\w*(PATH|HOME|ROOT|PREFIX|DIR)|CUDA\w*|HIP\w*|CMAKE_\w+)$"
)


@dataclass(frozen=True)
class Place:
    preset: str
    folder: Path
    settings: Mapping[str, str]  # all that CMake is given
    digest: str


class Workspace:
    def __init__(
        self,
        request: Request,
        knowledge: Knowledge,
        target: Machine,
        home: Path,
        environ: Mapping[str, str],
    ) -> None:
        """`home` holds hostfit's build folders and records for every project."""
        self._tree = tree = Tree(request.source)
        self._request, self._target, self._environ = request, target, environ
        self._cmake = CMake.at(request.cmake)
        self._home = home.absolute() / f"{tree.root.name}-{_digest(str(tree.root))}"
        self._given = request.build_dir and Path(os.path.abspath(request.build_dir))
        if self._given and self._given.resolve() == tree.root:
            raise WrongRequest(
                "the build folder cannot be the source folder itself. "
                "Name another in --build-dir, or leave that out."
            )
        relevant = {
            n: environ[n]
            for n in sorted(environ)
            if _RELEVANT.match(n) or n in request.profile.from_environment
        }
        devices = [
            (each.vendor, each.compute_capability, each.gfx, each.visible)
            for each in target.accelerators
        ]
        key = (
            # These need no new survey, which would have to download everything again.
            replace(request, offline=False, targets=(), install=None),
            os.getcwd(),
            knowledge,
            target.is_live,
            target.fingerprint,
            devices,
            relevant,
            self._cmake.version,
        )
        self._record = self._home / "requests" / f"{_digest(key, 24)}.json"

    def remembered(self) -> Configuration | None:
        """Return the configuration of this same request, if its folder is still as that left it."""
        try:
            data = json.loads(self._record.read_bytes())
            if data.pop("format") != FORMAT or data.pop("times") != self._times(data["inputs"]):
                return None
            values = {name: Value(**each) for name, each in data.pop("values").items()}
            configuration = Configuration(values=values, **data)
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            return None
        if not self._is_configured(self.place(configuration)):
            return None
        values = {name: each for name, each in values.items() if each.source != "--install"}
        return replace(configuration, values=values | self._request.prefix_value)

    def has_prefix(self, configuration: Configuration) -> bool:
        """Tell whether the folder is configured for the place in --install, if there is one."""
        entry = read_cache(self.place(configuration).folder).get("CMAKE_INSTALL_PREFIX")
        return not self._request.install or bool(
            entry and entry.value == str(self._request.install)
        )

    def place(self, configuration: Configuration) -> Place:
        settings = configuration.settings
        if configuration.mend:
            settings[f"CMAKE_PROJECT_{self._tree.project}_INCLUDE"] = str(
                self._patch_file(configuration)
            )
        # Installing what was built before needs no second folder.
        own = {name for name, each in configuration.values.items() if each.source == "--install"}
        what = (
            sorted((name, settings[name]) for name in settings.keys() - own),
            sorted(configuration.environment.items()),
            self._cmake.version,
        )
        digest = _digest((what, self._target.fingerprint, str(self._tree.root)), 24)
        name = f"{configuration.backend.replace('+', '-')}-{_digest((digest, self._given))}"
        return Place(f"hostfit-{name}", self._given or self._home / name, settings, digest)

    @contextlib.contextmanager
    def opened(
        self, configuration: Configuration, log: Log, note: Callable[[str], None]
    ) -> Iterator[Build]:
        """Hold the configuration's folder, waiting for any other run in it."""
        place = self.place(configuration)
        with lock(place.folder / "hostfit.lock", place.folder, note):
            environ = {**self._environ, **configuration.environment}
            environ = without_network(environ) if self._request.offline else environ
            yield Build(self._tree.root, place.folder, place.settings, environ, log, self._cmake)

    def export(self, configuration: Configuration, jobs: int) -> Path:
        """Write the presets, or config.cmake if the request says so, and return that file."""
        place, root = self.place(configuration), self._tree.root
        if self._request.config_cmake:
            late = self._request.profile.cache_only
            own = {n: v for n, v in place.settings.items() if n[:6] != "CMAKE_" and n not in late}
            write_text(path := root / "config.cmake", config_text(own))
            return path
        with lock(self._home / "presets.lock", root, lambda _: None):
            text = presets.presets_text(
                path := root / presets.FILE,
                place.preset,
                folder=place.folder,
                settings={"CMAKE_MAKE_PROGRAM": ninja_program(), **place.settings},
                environment=configuration.environment,
                vendor={"format": FORMAT, "fingerprint": self._target.fingerprint},
                jobs=jobs,
            )
            write_text(path, text)
        return path

    def configure(
        self, configuration: Configuration, build: Build, note: Callable[[str], None]
    ) -> None:
        """A folder that hostfit configured otherwise starts afresh. Another's keeps its cache."""
        place = self.place(configuration)
        if configuration.mend:
            write_text(self._patch_file(configuration), configuration.mend)
        stamp = self._stamp(place)
        is_foreign = bool(stamp.get("foreign") if stamp else read_cache(place.folder))
        if is_foreign:
            note(f"hostfit did not make the cache in {place.folder}, so its other values stay.")
        record = {"format": FORMAT, "fingerprint": self._target.fingerprint, "foreign": is_foreign}
        write_text(place.folder / _STAMP, json.dumps(record))
        build.configure(fresh=not is_foreign and stamp.get("digest") != place.digest)
        write_text(place.folder / _STAMP, json.dumps(record | {"digest": place.digest}))
        plain = asdict(replace(configuration, options={}, problems=()))
        times = self._times(plain["inputs"])
        write_text(self._record, json.dumps({"format": FORMAT, "times": times, **plain}))

    def _is_configured(self, place: Place) -> bool:
        """Someone may have run `cmake -D` in the folder since."""
        cache = read_cache(place.folder)
        patches = (value for name, value in place.settings.items() if name.endswith("_INCLUDE"))
        switches = {
            n: v
            for n, v in place.settings.items()
            if n in cache and cache[n].type in ("BOOL", "STRING")
        }
        return (
            bool(cache)
            and self._stamp(place).get("digest") == place.digest
            and all(map(os.path.exists, patches))
            and all(cache[name].value == value for name, value in switches.items())
        )

    def _stamp(self, place: Place) -> dict[str, object]:
        try:
            return dict(json.loads((place.folder / _STAMP).read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    def _patch_file(self, configuration: Configuration) -> Path:
        return self._home / f"mend-{_digest(configuration.mend)}.cmake"

    def _times(self, inputs: list[str]) -> list[int | None]:
        folders = filter(None, (self._tree.root, self._given))
        paths = [*inputs, *(f"{folder}/config.cmake" for folder in folders)]
        return [os.stat(path).st_mtime_ns if os.path.exists(path) else None for path in paths]


def _digest(value: object, length: int = 8) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:length]
