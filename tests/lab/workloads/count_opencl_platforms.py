import ctypes

count = ctypes.c_uint()
status = ctypes.CDLL("libOpenCL.so.1").clGetPlatformIDs(0, None, ctypes.byref(count))
assert (status, count.value) == (0, 1), (status, count)
