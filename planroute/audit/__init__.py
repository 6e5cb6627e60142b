"""From a ledger to what happened: accounts in words, and metrics."""
