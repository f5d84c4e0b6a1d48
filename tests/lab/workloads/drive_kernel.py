"""Usage: drive_kernel.py CELL...

Runs the cells in a real IPython kernel, and prints what each displayed, as JSON.
"""

import json
import sys

from jupyter_client import KernelManager

manager = KernelManager(transport="ipc")
manager.start_kernel()
client = manager.client()
client.start_channels()
client.wait_for_ready(timeout=300)
shown = []
try:
    for cell in sys.argv[1:]:
        shown.append({})

        def keep(message):
            content = message["content"]
            shown[-1].update(content.get("data", {}))
            if "ename" in content:
                shown[-1]["error"] = f"{content['ename']}: {content['evalue']}"

        client.execute_interactive(cell, output_hook=keep, stop_on_error=False, timeout=600)
finally:
    manager.shutdown_kernel(now=True)
print(json.dumps(shown))
