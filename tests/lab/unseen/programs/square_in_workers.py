import math
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor

workers = int(sys.argv[1])
if workers:
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        print(list(pool.map(math.sqrt, range(4))))
else:
    print(list(map(math.sqrt, range(4))))
