from sklearn.preprocessing import OneHotEncoder

encoder = OneHotEncoder(sparse=False, handle_unknown="ignore")
print(encoder.fit_transform([["Porto"], ["Faro"], ["Porto"]]))
