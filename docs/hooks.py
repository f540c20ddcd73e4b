"""MkDocs calls this to end the reference with each command's help and each name's docstring."""

import inspect

import typer

import veilml
from veilml.cli.app import app

_METHODS = {
    "Randomizer": "laplace randomized_response for_privacy_loss randomize privacy_loss save load",
    "Recoding": "apply save load",
    "PrivateKNN": "fit",
    "JointSVC": "fit",
}


def on_page_markdown(markdown, page, **_):
    if page.file.src_uri != "reference.md":
        return markdown
    commands = helps(typer.main.get_command(app), "veilml")
    return "\n\n".join([markdown, "## Every command", *commands, "## Every name", *docstrings()])


def helps(command, name):
    if not hasattr(command, "commands"):
        yield entry(name, command.get_help(typer.Context(command, None, name, terminal_width=100)))
    for word, inner in getattr(command, "commands", {}).items():
        yield from helps(inner, f"{name} {word}")


def docstrings():
    for name in sorted(veilml.__all__, key=str.lower):
        thing = getattr(veilml, name)
        methods = [getattr(thing, method) for method in _METHODS.get(name, "").split()]
        yield entry(name, "\n\n".join(map(described, [thing, *methods])))


def described(thing):
    text = inspect.getdoc(thing) or ""
    if isinstance(thing, type) and (issubclass(thing, Exception) or thing is veilml.Recoding):
        return text
    parameters = inspect.signature(thing).parameters.values()
    bare = [own.replace(annotation=own.empty) for own in parameters if own.name != "self"]
    return f"{thing.__qualname__}{inspect.Signature(bare)}\n\n{text}".strip()


def entry(title, text):
    return f"### {title}\n\n```text\n{text}\n```"
