from .settings import EPOCHS

print("training for", EPOCHS, "epochs")
