"""A scan of one photo with a set of random hashes: what loading the set costs.

python benchmarks/hash_sets.py
"""

import random
import tempfile
from pathlib import Path

from common import FIGLEAF, HERE, measure_all, print_table

FORMS = {
    "List of SHA-256": ("", "{0}\n", ""),
    "CSV": ("name,md5,size\n", '"a file.jpg",{0:.32},1234\n', ""),
    "Project VIC": ('{"value":[', '{{"MediaID":1,"Category":1,"MD5":"{0:.32}"}},', "{}]}"),
}


def row(form: str, count: int) -> tuple:
    start, line, end = FORMS[form]
    chance = random.Random(0)
    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder, "set")).open("w") as file:
            file.write(start)
            file.writelines(line.format(chance.randbytes(32).hex()) for _ in range(count))
            file.write(end)
        scan = [FIGLEAF, "scan", HERE.parent / "examples/coffee.jpg", "--alert-hashes", path]
        seconds, megabytes, _ = measure_all(scan)
    return form, f"{count:,}", f"{seconds:.1f}", round(megabytes)


if __name__ == "__main__":
    rows = (row(form, count) for form in FORMS for count in (1_000_000, 10_000_000))
    print_table(("Set", "Hashes", "Seconds", "Driver MB"), rows)
