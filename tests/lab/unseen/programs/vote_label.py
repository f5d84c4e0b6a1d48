import numpy
from scipy import stats

votes = numpy.array([2, 0, 2, 1, 2])
print("winner", stats.mode(votes)[0][0])
