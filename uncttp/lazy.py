"""A package's public names, each imported when it is first used."""

import sys
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import Any


def names(
    package: dict[str, Any], by_module: Mapping[str, Sequence[str]]
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """The `__getattr__` and `__dir__` of the `package`, whose globals those are."""
    homes = {name: f"{package['__name__']}.{module}" for module, some in by_module.items() for name in some}

    def found(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package['__name__']!r} has no attribute {name!r}")
        is_async = homes.get(name[1:]) == homes[name]  # as afit is to fit
        if is_async and homes[name] not in sys.modules and _is_in_an_event_loop():
            return _deferred(homes[name], name)
        return package.setdefault(name, getattr(import_module(homes[name]), name))

    return found, lambda: sorted({*package, *homes})


def _is_in_an_event_loop() -> bool:
    return "asyncio" in sys.modules and sys.modules["asyncio"]._get_running_loop() is not None


def _deferred(module: str, name: str) -> Callable[..., Any]:
    """The import would hold up the caller's loop, so it is left to a thread."""

    async def call(*args: Any, **kwargs: Any) -> Any:
        imported = await sys.modules["asyncio"].to_thread(import_module, module)
        return await getattr(imported, name)(*args, **kwargs)

    call.__name__ = call.__qualname__ = name
    return call
