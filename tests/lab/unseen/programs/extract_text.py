import pypandoc

text = pypandoc.convert_text("<h1>Notes</h1><p>Rivers carry silt.</p>", "plain", format="html")
print(len(text.split()), "words")
