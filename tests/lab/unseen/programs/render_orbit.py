import imageio
import numpy

frames = [numpy.full((32, 32, 3), shade, "uint8") for shade in range(0, 200, 40)]
imageio.mimwrite("orbit.mp4", frames, fps=5)
print("wrote", len(frames), "frames")
