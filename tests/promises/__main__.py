"""Record the public surface in surface.txt. Run it before each release."""

import argparse
import sys

from .surface import RECORD, broken, recorded, surface

parser = argparse.ArgumentParser(prog="python -m tests.promises", description=__doc__)
parser.add_argument(
    "--anew", action="store_true", help="also drop what is gone; only for what was never released"
)
anew, now = parser.parse_args().anew, surface()
lost = broken(recorded(), now) if RECORD.exists() else []
if lost and not anew:
    sys.exit("\n".join([*lost, "Nothing was recorded. If none of these was released, add --anew."]))
RECORD.write_text("".join(f"{line}\n" for line in sorted(now)), "utf-8")
print("\n".join([*lost, f"Recorded {len(now)} lines."]))
