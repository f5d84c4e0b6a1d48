import ctypes

solver = ctypes.CDLL("./native/libsolver.so")
print(solver.count_cells(12))
