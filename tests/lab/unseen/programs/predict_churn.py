import joblib

model = joblib.load("churn.joblib")
print(model.predict([[1.0, 0.0]]))
