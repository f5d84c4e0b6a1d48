"""Usage: PYTHON SCRIPT COMMAND... The script prints a line when ready, and ends with its input."""

import subprocess
import sys

python, script, *command = sys.argv[1:]
with subprocess.Popen([python, script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
    if not other.stdout.readline():
        sys.exit("lab: the other process did not start")
    status = subprocess.call(command)
sys.exit(status if status >= 0 else 128 - status)
