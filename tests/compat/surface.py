"""What programs can rely on, as plain data: names, arguments, flags, routes and fingerprints."""

import inspect
import tempfile
from pathlib import Path
from typing import Literal, get_args, get_origin

import tomli_w
import typer

import veilml
from veilml.cli.app import app
from veilml.joint.parties.parties_file import Parties

SCHEMA = Path(__file__).parent / "formats" / "v1" / "schema.toml"
_METHODS = (
    *("fit", "predict", "predict_proba", "decision_function", "score", "transform"),
    *("fit_transform", "get_feature_names_out", "tokenize", "save", "load", "apply"),
)


def arguments(function):
    return [
        {
            "name": parameter.name,
            "kind": parameter.kind.name,
            "default": None if parameter.default is parameter.empty else repr(parameter.default),
        }
        for parameter in inspect.signature(function).parameters.values()
    ]


def python_names():
    """The arguments of each public function, class and method."""
    found = {}
    for name in veilml.__all__:
        thing = getattr(veilml, name)
        is_class = inspect.isclass(thing)
        # Exceptions have no signature, and only `load` and `anonymize` make a recoding.
        is_made_by_users = not (is_class and issubclass(thing, Exception)) and name != "Recoding"
        found[name] = arguments(thing) if is_made_by_users else []
        if is_class:
            for method in set(_METHODS).union(_own_members(thing)):
                if callable(getattr(thing, method, None)):
                    found[f"{name}.{method}"] = arguments(getattr(thing, method))
    return dict(sorted(found.items()))


def _own_members(cls):
    if cls is not veilml.Randomizer:
        return []
    return [name for name in vars(cls) if not name.startswith("_")]


def commands(group=None, prefix=""):
    """For each command, its positional arguments in order, and what each flag takes."""
    found = {}
    for name, command in (group or typer.main.get_command(app)).commands.items():
        if hasattr(command, "commands"):
            found |= commands(command, f"{name} ")
            continue
        positional, flags = [], {}
        declared = inspect.signature(command.callback).parameters
        for parameter in command.params:
            facts = {
                "required": parameter.required,
                "default": repr(parameter.default),
                "takes_value": not getattr(parameter, "is_flag", False),
                "repeats": parameter.multiple or parameter.nargs == -1,
                "choices": _choices(declared[parameter.name].annotation),
                "variable": parameter.envvar,
            }
            if parameter.param_type_name == "argument":
                positional.append(facts)
            else:
                flags |= dict.fromkeys(parameter.opts, facts)
        found[prefix + name] = {"positional": positional, "flags": flags}
    return found


def _choices(annotation):
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for inner in get_args(annotation) for choice in _choices(inner)]


def routes(openapi):
    """Each route's statuses, and the fields of each JSON answer."""
    found = {
        f"{method.upper()} {path}": sorted(operation["responses"])
        for path, methods in openapi["paths"].items()
        for method, operation in methods.items()
    }
    schemas = openapi["components"]["schemas"]
    return found | {name: sorted(own.get("properties", [])) for name, own in schemas.items()}


def fingerprints():
    """Parties refuse each other unless these digests agree, so they are part of the protocol."""

    def party(number, **more):
        return {"url": f"http://127.0.0.1:876{number}", "public_key": f"{number}" * 64, **more}

    base = {"schema": str(SCHEMA), "broker": party(1)}
    by_rows = {"holders": {"east": party(2), "west": party(3)}}
    schema = Parties.read(SCHEMA.parent / "joint" / "parties.toml").schema
    first, *others = schema.names
    by_columns = {
        "split": "columns",
        "id": "patient",
        "holders": {
            "east": party(2, columns=others),
            "west": party(3, columns=[first, schema.label]),
        },
    }
    files = {
        "rows": by_rows,
        "rows under dh": by_rows | {"protocol": "dh", "k": 3, "bins": 8, "colluders": 0},
        "columns": by_columns,
    }
    found = {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "parties.toml")
        for name, content in files.items():
            path.write_text(tomli_w.dumps(base | content))
            found[name] = Parties.read(path).agreement.fingerprints
    return found
