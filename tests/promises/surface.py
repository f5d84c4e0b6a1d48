"""All that a program may rely on, as lines of text of which a release may add but never drop one.

A line that ends in REQUIRED is the other way round: it may go, but not come.
"""

import inspect
from pathlib import Path

import click

import envprobe
from envprobe.cli.main import envprobe as commands
from envprobe.diagnosis.rules import explanations

RECORD = Path(__file__).with_name("surface.txt")
REQUIRED = " is required"


def surface():
    return {
        *(line for name in envprobe.__all__ for line in _python(name, getattr(envprobe, name))),
        *(line for name, command in commands.commands.items() for line in _command(name, command)),
        *(f"option {name}" for option in commands.params for name in option.opts),
        *(f"finding {code}" for code in explanations()),
        *_json("report", envprobe.Report, is_input=True),
        *_json("diagnosis", envprobe.Diagnosis),
        *_json("reproduction", envprobe.Reproduction),
    }


def recorded():
    return set(RECORD.read_text("utf-8").splitlines())


def broken(before, now):
    """The lines that are gone, and the new demands on something that was already there."""
    gone = [f"gone: {line}" for line in before - now if not line.endswith(REQUIRED)]
    demands = [line for line in now - before if line.endswith(REQUIRED)]
    return sorted([*gone, *(f"new: {line}" for line in demands if _owner(line) in before)])


def _owner(demand):
    return demand.rpartition(": ")[0]


def _python(name, value):
    owner = f"python {name}"
    yield owner
    if inspect.isfunction(value):
        for position, each in enumerate(inspect.signature(value).parameters.values(), 1):
            if each.kind is each.VAR_POSITIONAL:
                yield f"{owner}: any number of arguments from {position}"
                continue
            yield f"{owner}: keyword {each.name}"
            if each.kind is not each.KEYWORD_ONLY:
                yield f"{owner}: argument {position} is {each.name}"
            default = REQUIRED if each.default is each.empty else f" defaults to {each.default!r}"
            default = " takes further keywords" if each.kind is each.VAR_KEYWORD else default
            yield f"{owner}: {each.name}{default}"
    elif issubclass(value, Exception):
        yield from (f"{owner}: is a {base.__name__}" for base in value.__mro__[1:-2])
    else:
        yield from (f"{owner}: attribute {field}" for field in inspect.get_annotations(value))


def _command(name, command):
    owner = f"command {name}"
    yield owner
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    for position, argument in enumerate(arguments, 1):
        yield f"{owner}: argument {position}"
        if argument.nargs == -1:
            yield f"{owner}: any number of arguments from {position}"
        if argument.required:
            yield f"{owner}: argument {position}{REQUIRED}"
    for option in command.params:
        if not isinstance(option, click.Option) or option.hidden:
            continue
        for flag in option.opts:
            yield f"{owner}: {flag}" + ("" if option.is_flag else " VALUE")
        flag = max(option.opts, key=len)
        yield from (f"{owner}: {flag} {choice}" for choice in getattr(option.type, "choices", ()))
        if option.multiple:
            yield f"{owner}: {flag} repeats"
        if option.required:
            yield f"{owner}: {flag}{REQUIRED}"
        if isinstance(option.type, click.Choice) and isinstance(option.default, str):
            yield f"{owner}: {flag} defaults to {option.default}"


def _json(name, model, is_input=False):
    """Keys go by their path, so the classes behind them may be renamed."""
    schema = model.model_json_schema()

    def walk(path, node, above):
        yield path
        options = node.get("anyOf") or node.get("oneOf") or [node]
        if not is_input and all(each.get("type") != "null" for each in options):
            yield f"{path}: never null"
        for option in options:
            yield from shape(path, option, above)

    def shape(path, node, above):
        if reference := node.get("$ref"):
            if reference not in above:
                definition = schema["$defs"][reference.rpartition("/")[2]]
                yield from shape(path, definition, {*above, reference})
            return
        values = node.get("enum", [node["const"]] if "const" in node else [])
        yield from (f"{path}: may be {value!r}" for value in values)
        if node.get("type") not in (None, "null", "object", "array") and not values:
            yield f"{path}: {node['type']}"
        for key, child in node.get("properties", {}).items():
            yield from walk(f"{path}.{key}", child, above)
        if is_input:
            yield from (f"{path}: {key}{REQUIRED}" for key in node.get("required", ()))
        for position, child in enumerate(node.get("prefixItems", ())):
            yield from walk(f"{path}[{position}]", child, above)
        for mark, child in (("[]", node.get("items")), (".*", node.get("additionalProperties"))):
            if isinstance(child, dict):
                yield from walk(path + mark, child, above)

    return walk(f"json {name}", schema, set())
