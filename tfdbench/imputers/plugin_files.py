"""Imputers that users keep in a `.py` file. They edit it between runs, so its source is its version."""

import ast
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

OWN_PACKAGES = ("tfdbench", "tfdbench_baselines")


def compute_source_version(path: Path) -> int:
    """Return a checksum of the file and of every local module that it imports, without executing them."""
    return zlib.crc32(b"".join(source.read_bytes() for source in _find_sources(path)))


def load_module(path: Path) -> ModuleType:
    """Execute the file at `path`. Its classes are pickled by value, since a worker could not import it."""
    import cloudpickle

    if (directory := str(path.resolve().parent)) not in sys.path:
        sys.path.append(directory)  # last, so that a neighbour cannot shadow a library
    _unload_modules(set(_find_sources(path)[1:]))
    module = ModuleType(f"tfdbench_plugin_{compute_source_version(path)}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    cloudpickle.register_pickle_by_value(module)
    return module


def _unload_modules(sources: set[Path]) -> None:
    """A long-lived process would otherwise run the old code of an edited module under the new version."""
    for name, module in list(sys.modules.items() if sources else ()):
        file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
        if file and name != "__main__" and Path(file).resolve() in sources:
            del sys.modules[name]


def _find_sources(path: Path) -> list[Path]:
    """Return `path`, then the modules that it imports, directly or not, from outside Python's installation."""
    sources = [path.resolve()]
    installed = [Path(prefix).resolve() for prefix in (sys.prefix, sys.base_prefix)]
    roots = [sources[0].parent] + [
        root
        for root in (Path(entry).resolve() for entry in sys.path)
        if root.name != "site-packages" and not any(map(root.is_relative_to, installed))
    ]
    for source in sources:  # the list grows as imports are found
        for level, parts in _list_imports(source):
            for root in source.parents[level - 1 : level] if level else roots:
                packages = [root.joinpath(*parts[:count]) for count in range(1, len(parts) + 1)]
                files = [file for package in packages for file in (package / "__init__.py", package.with_suffix(".py"))]
                sources.extend(file for file in files if file.is_file() and file not in sources)
    return sources


def _list_imports(source: Path) -> Iterator[tuple[int, list[str]]]:
    """Yield the relative level and the dotted name of everything that may be an imported module."""
    for node in ast.walk(ast.parse(source.read_bytes(), source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            level, package = (node.level, node.module) if isinstance(node, ast.ImportFrom) else (0, None)
            for alias in node.names:
                parts = (f"{package}.{alias.name}" if package else alias.name).split(".")
                if level or parts[0] not in OWN_PACKAGES:
                    yield level, parts
