from pdf2image import convert_from_path
from PIL import Image

Image.new("RGB", (200, 280), "white").save("scan.pdf")
print(len(convert_from_path("scan.pdf", dpi=50)), "pages")
