"""Write the API reference, docs/api.md and docs/api/, from the installed package's docstrings.

    python tools/api_reference.py

It needs the ``test`` extra. Annotations are left out, since their text varies with the versions of
Python and NumPy, and the docstrings give the types.
"""

import inspect
import re
import textwrap
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

DOCS = Path(__file__).resolve().parent.parent / "docs"
MODULES = (
    "pcacore",
    "pcacore.image",
    "pcacore.faces",
    "pcacore.io",
    "pcacore.plot",
    "pcacore.sklearn",
)
NOTICE = "<!-- Written by tools/api_reference.py: change the docstrings, and run it. -->"
INTRODUCTION = """\
Every public name, from its docstring. The examples assume `import numpy as np`, and that the
module's names have been imported. `pcacore.__version__` is the release, as a string."""

LISTS = ("Parameters", "Attributes", "Returns", "Yields", "Raises", "Warns")
WIDTH = 100


def prose(text: str) -> str:
    """Turn a docstring's text into Markdown, which has only one kind of backquote."""
    return text.replace("``", "`")


def entries(section: str) -> Iterator[str]:
    """Yield a bullet for each ``name : type`` and the indented lines below it."""
    for entry in re.split(r"\n(?=\S)", section):
        head, _, description = entry.partition("\n")
        names, _, kind = head.partition(" : ")
        if kind or re.fullmatch(r"[*\w]+(, \w+)*", names):
            head = ", ".join(f"`{name}`" for name in names.split(", "))
            head += f" ({kind})" if kind else ""
        words = " ".join(description.split())
        yield prose(f"- {head}: {words}" if words else f"- {head}")


def docstring(item: Any) -> Iterator[str]:
    """Yield the Markdown paragraphs of a NumPy-style docstring."""
    if not item.__doc__:
        raise ValueError(f"{item!r} is public, but has no docstring")
    summary, *sections = re.split(r"\n\n(.+)\n-{3,}\n", inspect.cleandoc(item.__doc__))
    yield prose(summary)
    for title, section in zip(sections[::2], sections[1::2], strict=True):
        yield f"**{title}**"
        if title in LISTS:
            yield "\n".join(entries(section))
        else:
            yield f"```pycon\n{section}\n```" if title == "Examples" else prose(section)


def signature(name: str, item: Any) -> str:
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(item).parameters.values()
        if parameter.name != "self"
    ]
    call = re.sub(r"<built-in function (\w+)>", r"\1", f"{name}{inspect.Signature(parameters)}")
    return f"```text\n{textwrap.fill(call, WIDTH, subsequent_indent='    ')}\n```"


def members(cls: type) -> dict[str, Any]:
    """Return the methods and described properties that pcacore defines, the class's own first.

    Properties with no docstring are listed in their class's, under Attributes.
    """
    found: dict[str, Any] = {}
    for base in cls.__mro__:
        if base.__module__.startswith("pcacore"):
            for name, member in vars(base).items():
                is_method = inspect.isfunction(member) or isinstance(member, classmethod)
                is_described = isinstance(member, property) and member.__doc__
                if (is_method or is_described) and not name.startswith("_"):
                    found.setdefault(name, getattr(cls, name))
    return found


def describe(name: str, item: Any) -> Iterator[str]:
    yield f"## {name}"
    if inspect.isclass(item) and issubclass(item, Exception):
        yield f"A subclass of {' and '.join(f'`{base.__name__}`' for base in item.__bases__)}."
    else:
        yield signature(name, item)
    yield from docstring(item)
    if inspect.isclass(item):
        for member_name, member in members(item).items():
            yield f"### {name}.{member_name}"
            if callable(member):
                yield signature(member_name, member)
            yield from docstring(member)


def public(module: ModuleType) -> dict[str, Any]:
    names = sorted(set(module.__all__) - {"__version__"}, key=lambda name: (name.lower(), name))
    return {name: getattr(module, name) for name in names}


def first_sentence(item: Any) -> str:
    return " ".join(re.split(r"(?<=\.)\s", next(docstring(item)))[0].split())


def pages() -> dict[str, str]:
    """Return the text of each page, by its path under docs/."""
    index = [NOTICE, "# API reference", INTRODUCTION]
    paragraphs = {"api.md": index}
    for module in map(import_module, MODULES):
        path = f"api/{module.__name__}.md"
        paragraphs[path] = [NOTICE, f"# {module.__name__}", *docstring(module)]
        paragraphs[path].append("The [index](../api.md) lists every name.")
        table = ["| name | summary |", "| --- | --- |"]
        anchors: list[str] = []
        for name, item in public(module).items():
            # GitHub numbers the second of two headings that differ only in case.
            anchors.append(name.lower() + ("-1" if name.lower() in anchors else ""))
            paragraphs[path] += describe(name, item)
            table.append(f"| [`{name}`]({path}#{anchors[-1]}) | {first_sentence(item)} |")
        index += [f"## {module.__name__}", "\n".join(table)]
    return {path: "\n\n".join(parts) + "\n" for path, parts in paragraphs.items()}


if __name__ == "__main__":
    (DOCS / "api").mkdir(exist_ok=True)
    for path, text in pages().items():
        (DOCS / path).write_text(text, encoding="utf-8", newline="\n")
