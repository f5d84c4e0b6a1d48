import pyodbc

print("data sources:", sorted(pyodbc.dataSources()))
