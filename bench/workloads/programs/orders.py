"""Writes orders out as JSON, reads them back, and totals them by customer."""
import json
import sys
from collections import defaultdict

rows: int = int(dict(word.split("=") for word in sys.argv[2:])["rows"])

text: str = json.dumps([
    {"id": n, "customer": f"customer-{n * 7919 % (rows // 8 + 1)}", "items": [n % 97] * (n % 7),
     "note": "n" * (n * 31 % 900 if n % 5 == 0 else 12)}
    for n in range(rows)
])
totals: dict[str, list[int]] = defaultdict(list)
for order in json.loads(text):
    totals[order["customer"]].append(sum(order["items"]) + len(order["note"]))
report: str = "\n".join(f"{name},{sum(amounts)}" for name, amounts in sorted(totals.items()))
print(f"checksum={len(text) + len(report)}")
