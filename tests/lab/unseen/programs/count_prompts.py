import json

with open("prompts.json") as file:
    print(len(json.load(file)), "prompts")
