"""Write the manual's tables from the committed result files.

``python -m tools.tables SUITE SUMMARY`` first stores a run of that suite, from its summary.csv.
"""

import sys

import pandas as pd

from tools.manual.pages import PAGES
from tools.tables.data import store
from tools.tables.marks import with_tables

if sys.argv[1:]:
    suite, summary = sys.argv[1:]
    store(suite, pd.read_csv(summary))
for page in PAGES:
    page.write_text(with_tables(page.read_text(encoding="utf-8")), encoding="utf-8")
