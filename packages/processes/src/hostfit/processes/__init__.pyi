from .commands import BuildError as BuildError
from .commands import Log as Log
from .commands import run_command as run_command
from .groups import Group as Group
from .kept import KeptProcess as KeptProcess
from .observer import Observer as Observer
from .stopwatch import TooBusy as TooBusy
