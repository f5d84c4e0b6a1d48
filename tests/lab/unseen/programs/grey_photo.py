import sys

import cv2

photo = cv2.imread(sys.argv[1])
print(cv2.cvtColor(photo, cv2.COLOR_BGR2GRAY).shape)
