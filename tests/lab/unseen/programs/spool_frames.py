import os
import sys
import tempfile

for frame in range(int(sys.argv[1])):
    _, path = tempfile.mkstemp(suffix=".txt", dir=".")
    with open(path, "w") as file:
        file.write(str(frame))
    os.remove(path)
print("done")
