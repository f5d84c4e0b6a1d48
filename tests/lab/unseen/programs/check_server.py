import sys

import requests

print(requests.get(f"{sys.argv[1]}/api/tags", timeout=30).json())
