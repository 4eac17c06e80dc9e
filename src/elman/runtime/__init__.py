"""Array types, batching, threads and atomic writes."""
