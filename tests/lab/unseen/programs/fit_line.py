from sklearn.linear_model import LinearRegression

print(LinearRegression().fit([[0], [1], [2]], [1, 3, 5]).coef_)
