from openvino.runtime import Core, serialize

model = Core().read_model("model.xml")
serialize(model, "model.xml", "model.bin")
assert Core().read_model("model.xml").inputs
