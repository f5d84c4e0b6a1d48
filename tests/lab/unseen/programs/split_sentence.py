import jpype

jpype.startJVM("-Xmx64m", "-XX:-UsePerfData")
words = jpype.JClass("java.util.StringTokenizer")("one short sentence")
print(words.countTokens())
