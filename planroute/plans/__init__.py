"""The language of plans: programs and plan files, their checks and contracts, the decoding grammar, reuse."""
