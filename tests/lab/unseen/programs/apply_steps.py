import joblib

steps = joblib.load("steps.joblib")
print([step(4.0) for step in steps])
