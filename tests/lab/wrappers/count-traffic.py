"""Usage: count-traffic.py LOG COMMAND...

Relays a client's standard streams. Appends to LOG a line for the connection, and one for each piece
that passes: `>` or `<`, and its size.
"""

import os
import subprocess
import sys
import threading

log = os.open(sys.argv[1], os.O_WRONLY | os.O_CREAT | os.O_APPEND)
os.write(log, b"connect 0\n")
client = subprocess.Popen(sys.argv[2:], stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def relay(direction, source, sink):
    with sink:
        while data := os.read(source, 65536):
            os.write(log, b"%s %d\n" % (direction, len(data)))
            sink.write(data)
            sink.flush()


threading.Thread(target=relay, args=(b">", 0, client.stdin), daemon=True).start()
relay(b"<", client.stdout.fileno(), sys.stdout.buffer)
os._exit(client.wait())
