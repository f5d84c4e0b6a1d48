import httpx

answer = httpx.get("http://127.0.0.1:11434/api/tags")
answer.raise_for_status()
print(answer.json())
