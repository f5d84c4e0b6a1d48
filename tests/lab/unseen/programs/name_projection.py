from rasterio.crs import CRS

print(CRS.from_epsg(32630).linear_units)
