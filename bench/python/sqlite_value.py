"""Runs one statement on a peer's database, and prints its first value."""

import json
import sqlite3
import sys

path, statement = sys.argv[1:]
row = sqlite3.connect(path, timeout=60).execute(statement).fetchone()
print(json.dumps(row and row[0]))
