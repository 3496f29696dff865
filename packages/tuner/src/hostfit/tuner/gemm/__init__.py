"""What a matrix product is, and *workloads*: the sizes to tune, read from a list or from a log."""

from .numbers import Number
from .products import Size, Trans
from .reading import read_workload
from .tables import as_csv, rows_as_csv
from .workload import Call, Workload

__all__ = ["Call", "Number", "Size", "Trans", "Workload", "as_csv", "read_workload", "rows_as_csv"]
