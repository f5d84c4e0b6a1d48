from attrdict import AttrDict

settings = AttrDict({"model": {"layers": 12}})
print(settings.model.layers)
