"""Any convex game: the FTRL family, and the ledger that accounts for its regret."""
