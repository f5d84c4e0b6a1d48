import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        # Like a company's proxy, the second port cannot reach its client's own services.
        self.send_response(200 if self.server.server_port == 11434 else 503)
        self.end_headers()
        self.wfile.write(b"{}")

    def log_message(self, *arguments):
        pass


for port in (11434, 3128):
    Thread(target=HTTPServer(("127.0.0.1", port), Handler).serve_forever, daemon=True).start()
print("ready", flush=True)
sys.stdin.read()
