import numpy
from openpyxl import Workbook

book = Workbook()
book.active.append(numpy.arange(3).tolist())
book.save("scores.xlsx")
