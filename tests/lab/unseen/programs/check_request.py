from pydantic import BaseModel


class Request(BaseModel):
    prompt: str
    temperature: float = 0.7


print(Request(prompt="Name a river."))
