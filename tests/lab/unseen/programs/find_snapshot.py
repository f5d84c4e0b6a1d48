from huggingface_hub import snapshot_download

MODEL = "example-lab/speech-small"

print(snapshot_download(MODEL, local_files_only=True))
