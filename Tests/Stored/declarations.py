"""Lists the declarations and conformances in symbol graphs. It fails if one has no doc comment."""

import json
import sys
from pathlib import Path

lines, bare = set(), []
for path in sys.argv[1:]:
    graph = json.loads(Path(path).read_text())
    names = {s["identifier"]["precise"]: ".".join(s["pathComponents"]) for s in graph["symbols"]}
    for symbol in graph["symbols"]:
        name = ".".join(symbol["pathComponents"])
        text = "".join(part["spelling"] for part in symbol["declarationFragments"])
        lines.add(f"{name}: {symbol['accessLevel']} {text}")
        if "location" in symbol and "docComment" not in symbol:
            bare.append(name)
    for link in graph["relationships"]:
        if link["kind"] in ["conformsTo", "inheritsFrom"] and link["source"] in names:
            target = names.get(link["target"]) or link.get("targetFallback", "").split(".")[-1]
            if target not in ["SendableMetatype", "Copyable", "Escapable", "BitwiseCopyable"]:
                lines.add(f"{names[link['source']]}: is {target}")
print(*sorted(lines), sep="\n")
sys.exit(f"No doc comment: {bare}" if bare else 0)
