"""Typed settings that read like gflags, and that catch the mistakes which gflags ignores."""

from typing import TYPE_CHECKING

import lazy_loader

from .declarations import FACTS, Catalog, Declaration
from .errors import SettingsError, nearest, suggestion
from .flagset import Flag, FlagSet
from .ledger import Origin, Setting, Source
from .problems import FlagsError, FlagWarning, Level, Problem
from .values import Dialect, Type

# Declaring and reading flags needs none of these, and PyYAML is slow to import.
_LAZY = {
    "catalogs": ("NamedSet", "dump_catalog", "load_catalog", "load_set"),
    "cpp": ("import_catalog",),
    "exports": ("as_data", "as_flagfile", "as_markdown", "as_variables"),
    "records": ("convert", "load_record"),
    "resolution": ("Resolution", "check", "resolve"),
    "textfiles": ("is_untouched", "read_text", "sealed", "write_text"),
    "yamltext": ("parse_yaml", "read_yaml"),
}

if TYPE_CHECKING:
    from .catalogs import NamedSet, dump_catalog, load_catalog, load_set
    from .cpp import import_catalog
    from .exports import as_data, as_flagfile, as_markdown, as_variables
    from .records import convert, load_record
    from .resolution import Resolution, check, resolve
    from .textfiles import is_untouched, read_text, sealed, write_text
    from .yamltext import parse_yaml, read_yaml
else:
    __getattr__ = lazy_loader.attach(__name__, submod_attrs=_LAZY)[0]


__all__ = [
    "FACTS",
    "Catalog",
    "Declaration",
    "Dialect",
    "Flag",
    "FlagSet",
    "FlagWarning",
    "FlagsError",
    "Level",
    "NamedSet",
    "Origin",
    "Problem",
    "Resolution",
    "Setting",
    "SettingsError",
    "Source",
    "Type",
    "as_data",
    "as_flagfile",
    "as_markdown",
    "as_variables",
    "check",
    "convert",
    "dump_catalog",
    "import_catalog",
    "is_untouched",
    "load_catalog",
    "load_record",
    "load_set",
    "nearest",
    "parse_yaml",
    "read_text",
    "read_yaml",
    "resolve",
    "sealed",
    "suggestion",
    "write_text",
]
