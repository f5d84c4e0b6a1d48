import pandas

orders = pandas.read_csv("orders.csv", parse_dates=["day"])
print(orders.groupby(orders["day"].dt.month)["amount"].sum())
