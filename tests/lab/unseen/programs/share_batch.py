from multiprocessing import shared_memory

import numpy

shape = (160, 3, 224, 224)
block = shared_memory.SharedMemory(create=True, size=int(numpy.prod(shape)) * 4)
batch = numpy.ndarray(shape, numpy.float32, buffer=block.buf)
batch[:] = 0.5
print(batch.mean())
del batch
block.close()
block.unlink()
