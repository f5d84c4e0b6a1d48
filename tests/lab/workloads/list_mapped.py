"""Usage: list_mapped.py MODULE... Imports each, then prints the code that is mapped, as JSON."""

import importlib
import json
import os
import sys

for name in sys.argv[1:]:
    importlib.import_module(name)
with open("/proc/self/maps") as maps:
    rows = [line.rstrip("\n").split(None, 5) for line in maps]
mapped = {row[5] for row in rows if len(row) == 6 and "x" in row[1] and os.path.isfile(row[5])}
print(json.dumps(sorted(mapped)))
