import cv2
import numpy

frame = numpy.zeros((48, 64, 3), numpy.uint8)
print(cv2.GaussianBlur(frame, (5, 5), 0).shape)
