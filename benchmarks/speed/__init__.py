"""Speed beside the baselines, in one run:  python -m benchmarks.speed"""
