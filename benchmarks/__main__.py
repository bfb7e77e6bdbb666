"""`python -m benchmarks [NAME...]` runs the named benchmarks, or all, and prints one table."""

import pkgutil
import sys
from importlib import import_module

import benchmarks
from benchmarks.timing import print_rows

if __name__ == "__main__":
    modules = [module.name for module in pkgutil.iter_modules(benchmarks.__path__)]
    names = sys.argv[1:] or [name[6:] for name in modules if name.startswith("bench_")]
    print_rows(row for name in names for row in import_module(f"benchmarks.bench_{name}").rows())
