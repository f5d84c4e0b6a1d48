from bs4 import BeautifulSoup

page = "<table><tr><td>cat</td><td>0.91</td></tr></table>"
print([cell.text for cell in BeautifulSoup(page, "lxml").find_all("td")])
