import socket
import sys

with socket.create_server(("127.0.0.1", 29500)):
    print("ready", flush=True)
    sys.stdin.read()
