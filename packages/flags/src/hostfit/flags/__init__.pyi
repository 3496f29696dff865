from .catalogs import NamedSet, dump_catalog, load_catalog, load_set
from .cpp import import_catalog
from .declarations import FACTS, Catalog, Declaration
from .errors import SettingsError, nearest, suggestion
from .exports import as_data, as_flagfile, as_markdown, as_variables
from .flagset import Flag, FlagSet
from .ledger import Origin, Setting, Source
from .problems import FlagsError, FlagWarning, Level, Problem
from .records import convert, load_record
from .resolution import Resolution, check, resolve
from .textfiles import is_untouched, read_text, sealed, write_text
from .values import Dialect, Type
from .yamltext import parse_yaml, read_yaml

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
