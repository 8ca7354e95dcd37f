"""Write docs/reference.md from the command line's help and the public functions' docstrings."""

import inspect
import sys
from collections.abc import Iterator
from pathlib import Path

import mesolith
from mesolith.cli import application

PAGE = Path(__file__).parents[1] / "docs/reference.md"
INTRODUCTION = """\
# Reference

Lengths are in mm. Every command prints a summary, or JSON with `--json`; notes go to stderr. The
exit status is 0 for success, 1 for an error or a batch with failures, and 2 for wrong usage.

`scripts/write_reference.py` writes this page from the source.
"""


def commands() -> Iterator[str]:
    app = application()
    for name in sorted(name for name in app if not name.startswith("-")):
        summary = inspect.getdoc(app[name].default_command).split("\n\nParameters")[0]
        yield f"\n### mesolith {name}\n\n{summary}\n\n| Argument | Meaning |\n|---|---|"
        for argument in app[name].assemble_argument_collection(
            default_parameter=app.default_parameter, parse_docstring=True
        ):
            if not argument.show or argument.name == "--json":
                continue
            names = ", ".join(f"`{name}`" for name in argument.names)
            default = argument.field_info.default
            facts = [" ".join((argument.parameter.help or "").split())]
            if len(choices := argument.get_choices() or ()) > 1:
                facts.append(f"One of {', '.join(choices)}.")
            if argument.required and argument.name.startswith("-"):
                facts.append("Required.")
            elif isinstance(default, str | int | float | Path) and not isinstance(default, bool):
                facts.append(f"Default: {default}.")
            yield f"| {names} | {' '.join(facts).strip()} |"


def signature(function: object) -> str:
    full = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in full.parameters.values() if p.name != "self"]
    return str(full.replace(parameters=bare, return_annotation=full.empty))


def first_line(thing: object) -> str:
    return " ".join((inspect.getdoc(thing) or "").split("\n\n")[0].split())


def python() -> Iterator[str]:
    public = {name: getattr(mesolith, name) for name in sorted(mesolith.__all__, key=str.lower)}
    yield "\n| Function | Does |\n|---|---|"
    for name, thing in public.items():
        if not inspect.isclass(thing):
            yield f"| `{name}{signature(thing)}` | {first_line(thing)} |"
    yield "\n| Class | Is | Members |\n|---|---|---|"
    for name, thing in public.items():
        if inspect.isclass(thing):
            own = [*vars(thing).get("__annotations__", ()), *vars(thing)]
            members = ", ".join(f"`{m}`" for m in dict.fromkeys(own) if not m.startswith("_"))
            yield f"| `{name}` | {first_line(thing)} | {members} |"


if __name__ == "__main__":
    about = "\n## Python\n\n`import mesolith as ml`. `help(ml.pack)` gives each parameter in full."
    text = "\n".join([INTRODUCTION, "## Commands", *commands(), about, *python(), ""])
    if "--check" not in sys.argv:
        PAGE.write_text(text, encoding="utf-8")
    elif PAGE.read_text(encoding="utf-8") != text:
        sys.exit(f"{PAGE.name} is out of date. Run python scripts/{Path(__file__).name}.")
