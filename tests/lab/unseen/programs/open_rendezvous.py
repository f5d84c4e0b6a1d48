import socket

with socket.create_server(("127.0.0.1", 29500)) as server:
    print("rank 0 listens on", server.getsockname())
