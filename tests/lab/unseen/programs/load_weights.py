from safetensors.numpy import load_file

weights = load_file("encoder/model.safetensors")
print({name: tensor.shape for name, tensor in weights.items()})
