"""Makes the engine importable from bytecode that is embedded in a SQL function."""

from __future__ import annotations

import binascii
import marshal
import sys
import zlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType


class EmbeddedImporter:
    """An import hook for `package_name`. `modules` has each module's bytecode, as stored."""

    def __init__(self, package_name: str, modules: dict[str, str]) -> None:
        self.package_name = package_name
        self.modules = modules
        self.packages = {name.rpartition(".")[0] for name in modules}

    def find_spec(self, fullname: str, *_: object) -> ModuleSpec | None:
        package, _dot, module = fullname.partition(".")
        if package != self.package_name or module not in self.modules:
            return None
        # Importing ModuleSpec by name would cost each connection a millisecond.
        return type(sys.__spec__)(fullname, self, is_package=module in self.packages)  # type: ignore[arg-type]

    def create_module(self, _spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        compressed = binascii.a2b_base64(self.modules[module.__name__.partition(".")[2]])
        exec(marshal.loads(zlib.decompress(compressed)), vars(module))


def load_engine(package_name: str, modules: dict[str, str]) -> ModuleType:
    """Return the `api` package, with a new Session in its attribute `session`.

    Each module of the package is imported when it is first accessed as an attribute.
    """

    def import_module(name: str) -> ModuleType:
        if name not in modules:
            raise AttributeError(name)
        return __import__(f"{package_name}.{name}", fromlist=["__name__"])

    sys.meta_path.insert(0, EmbeddedImporter(package_name, modules))
    api = import_module("api")
    vars(api)["__getattr__"] = lambda name: import_module(f"api.{name}")
    vars(api)["session"] = import_module("cache.session").Session()
    return api
