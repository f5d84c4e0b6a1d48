from PIL import Image, ImageDraw, ImageFont

FACE = "DejaVuSans.ttf"

picture = Image.new("RGB", (160, 60))
ImageDraw.Draw(picture).text((4, 4), "cat 0.91", font=ImageFont.truetype(FACE, 18))
picture.save("labelled.png")
