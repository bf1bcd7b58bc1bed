"""`cached_property` as Python 3.12 has it.

In 3.11 it holds one lock for all instances. Threads then wait on each other's models, and a child
that is forked meanwhile waits for ever.
"""

import functools
from typing import TYPE_CHECKING, Any

__all__ = ["cached_property"]

if TYPE_CHECKING:
    from functools import cached_property
else:

    class cached_property(functools.cached_property):
        def __get__(self, instance: Any, owner: type | None = None) -> Any:
            if instance is None:
                return self
            return vars(instance).setdefault(self.attrname, self.func(instance))
