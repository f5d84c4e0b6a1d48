import subprocess

subprocess.run(["./tools/dedupe", "reads.txt"], check=True)
