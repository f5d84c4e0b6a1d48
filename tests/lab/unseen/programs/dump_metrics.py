import json
import sys

import numpy

losses = numpy.array([0.5, 0.25], dtype=sys.argv[1])
print(json.dumps({"loss": losses.mean()}))
