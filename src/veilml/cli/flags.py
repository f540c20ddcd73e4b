"""The library's messages name Python arguments. The command line shows its flags instead."""

import ast
import re
import shlex

# The arguments whose flag is not their own name with dashes.
_RENAMED = {
    "C": "-C",
    "X": "--data",
    "categories": "--category",
    "groups": "--group",
    "hierarchies": "--hierarchy",
    "probability": "--proba",
    "random_state": "--seed",
}
_COMMANDS = {
    "train_outsourced": "outsource",
    "export_onnx": "export",
    "run_audit": "audit",
    "convert_svc": "release",
}
# Methods that the command line has as a whole line.
_LINES = {
    "`veilml.Connection.list`": "`veilml jobs list`",
    "`veilml.Connection.show`": "`veilml jobs show`",
    "`veilml.Querier.delete_model`": "`veilml joint delete`",
    "`veilml.TokenStore.add`": "`veilml tokens add NAME`",
    "`veilml.TokenStore.list`": "`veilml tokens list`",
    "`veilml.Schema.declare`": "`veilml schema TABLE --label COL --blank -o schema.toml`",
    "`veilml.Schema.blank`": "`veilml schema --blank`",
    "`veilml.Schema.check`": "`veilml schema TABLE --check SCHEMA`",
}
# Text of the user's own stands in quotes, and stays as it is.
_MENTION = re.compile(r"""(?<!['"])`(veilml\.)?(\w+)(?:=([^`]+))?`""")
_flags: set[str] = set()
_commands: set[str] = set()


def register(command: str, flags: list[str]) -> None:
    """Only names that the command line really has are rewritten."""
    _commands.add(command)
    _flags.update(flags)


def as_flags(message: str) -> str:
    """`all_rows=True` becomes --all-rows, `drop=['a', 'b']` becomes --drop a,b, and so on."""
    for method, line in _LINES.items():
        message = message.replace(method, line)
    return _MENTION.sub(_rewrite, message)


def _rewrite(mention: re.Match[str]) -> str:
    is_function, name, value = mention.groups()
    if is_function:
        command = _COMMANDS.get(name, name)
        return f"`veilml {command}`" if command in _commands else mention[0]
    flag = _RENAMED.get(name, "--" + name.replace("_", "-"))
    if flag not in _flags:
        return mention[0]
    return flag if value in (None, "True") else f"{flag} {_as_typed(value)}"


def _as_typed(value: str) -> str:
    try:
        parsed = ast.literal_eval(value)
    except (SyntaxError, ValueError):  # A placeholder, such as N.
        return value
    parts = parsed if isinstance(parsed, list | tuple) else [parsed]
    return shlex.quote(",".join(map(str, parts)))
