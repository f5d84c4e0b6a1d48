import h5py

with h5py.File("outputs.h5", "r") as outputs:
    print(outputs["mass"][:].mean())
