import cv2
import numpy

strokes = numpy.zeros((32, 32), numpy.uint8)
strokes[12:20, 4:28] = 255
print(cv2.ximgproc.thinning(strokes).sum())
