from openai import OpenAI

client = OpenAI(api_key="placeholder", base_url="http://127.0.0.1:8000/v1")
print("ranking with", client.base_url)
