import requests

print(requests.get("https://localhost:8443/manifest.json", timeout=30).json())
