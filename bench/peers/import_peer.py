"""Loads a CSV into SQLite with pandas, the usual way: python import_peer.py FILE DATABASE"""
import resource
import sqlite3
import sys

import pandas as pd

with sqlite3.connect(sys.argv[2]) as database:
    pd.read_csv(sys.argv[1], parse_dates=["time"]).to_sql("runs", database)
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, file=sys.stderr)
