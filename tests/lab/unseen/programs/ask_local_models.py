import ollama

print(ollama.list().get("models", []))
