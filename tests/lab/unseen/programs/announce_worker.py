import socket

address = socket.gethostbyname(socket.gethostname())
print("worker 0 is at", address)
