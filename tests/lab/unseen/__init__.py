"""Model-written cases from public reports, written without sight of envprobe's rules."""

from . import batch_1, batch_2, batch_3, batch_4, batch_5, batch_6
from .declaring import cases_in

BATCHES = {
    "1": cases_in(batch_1),
    "2": cases_in(batch_2),
    "3": cases_in(batch_3),
    "4": cases_in(batch_4),
    "5": cases_in(batch_5),
    "6": cases_in(batch_6),
}
