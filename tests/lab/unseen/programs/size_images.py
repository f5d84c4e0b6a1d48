import os

from PIL import Image

for name in sorted(os.listdir("faces")):
    print(name, Image.open(os.path.join("faces", name)).size)
