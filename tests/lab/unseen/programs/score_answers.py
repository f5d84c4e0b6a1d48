import sys

import tqdm

answers = ["yes", "no", "yes"]
shown = tqdm(answers) if "--progress" in sys.argv else answers
print(sum(answer == "yes" for answer in shown))
