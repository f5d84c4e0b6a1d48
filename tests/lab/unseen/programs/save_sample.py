import os
import sys

from PIL import Image

prompt = sys.argv[1]
os.makedirs("samples", exist_ok=True)
Image.new("RGB", (32, 32)).save(f"samples/{'_'.join(prompt.split())}.png")
