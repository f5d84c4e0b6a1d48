import os
import sys

from huggingface_hub import hf_hub_download

model = sys.argv[1]
if os.path.isdir(model):
    path = os.path.join(model, "config.json")
else:
    path = hf_hub_download(model, "config.json", local_files_only=True)
print(os.path.getsize(path))
