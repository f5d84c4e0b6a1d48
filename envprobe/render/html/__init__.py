"""A diagnosis as one page that loads nothing."""

from envprobe.render.html.page import fleet_page, machine_page, pair_page

__all__ = ["fleet_page", "machine_page", "pair_page"]
