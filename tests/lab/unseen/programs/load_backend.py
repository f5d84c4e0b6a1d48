import ctypes

backend = ctypes.CDLL("./lib/libsvm.so")
print("backend", ctypes.c_int.in_dll(backend, "libsvm_version").value)
