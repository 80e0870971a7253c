"""Lists what the Python and JavaScript clients offer, a declaration a line."""

import dataclasses
import inspect
import re
import sys
from pathlib import Path

CLIENTS = Path(__file__).resolve().parents[2] / "clients"
sys.path.insert(0, str(CLIENTS / "python/src"))


def parameters(function):
    signature = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    return signature.replace(parameters=bare, return_annotation=signature.empty)


def python():
    package = __import__("eightway")
    for name in package.__all__:
        kind = getattr(package, name)
        yield name
        if dataclasses.is_dataclass(kind):
            for number, field in enumerate(dataclasses.fields(kind)):
                yield f"{name}.{field.name}: field {number}"
        if name in ["EightwayError", "Identity", "Peer", "ServiceKey"]:
            yield f"{name}{parameters(kind)}"
        for key, member in inspect.getmembers(kind):
            if key[0] != "_" and not hasattr(Exception, key):
                prefix = "async " * inspect.iscoroutinefunction(member)
                yield f"{prefix}{name}.{key}{parameters(member) if callable(member) else ''}"


def javascript():
    text = re.sub(r"/\*\*.*?\*/", "", (CLIENTS / "js/index.d.ts").read_text(), flags=re.S)
    for line in text.splitlines():
        if line.startswith("export"):
            owner = re.match(r"export \w+ (\w+)", line)[1]
        if line.strip("}; "):
            yield f"{owner}: {line.strip().rstrip(';')}"


for language in [python, javascript]:
    for declaration in sorted(set(language())):
        print(language.__name__, declaration)
