"""The rows of every family."""

import importlib
import re

from workload import Workload

# Each is a C++ file with the layers and a Python file with the rows. CMakeLists.txt lists them too.
FAMILIES = (
    "windows",
    "layout",
    "gathers",
    "rows",
    "several_outputs",
    "short_rows",
    "small_products",
    "pairs",
    "one_row",
    "double_functions",
    "attention",
    "masks",
    "products",
    "int4",
    "gradients",
)

WORKLOADS: dict[str, Workload] = {
    f"{family}/{workload.name}": workload
    for family in FAMILIES
    for workload in importlib.import_module(family).WORKLOADS
}


def family_of(key: str) -> str:
    return key.partition("/")[0]


def choose(pattern: str, relatives: bool) -> list[str]:
    return [
        key
        for key, workload in WORKLOADS.items()
        if re.search(pattern, key) and (workload.headline or relatives)
    ]
