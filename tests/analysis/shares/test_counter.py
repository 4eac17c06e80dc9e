import numpy as np
import pandas as pd

from elman.analysis.shares.counter import GroupFactorizer, PairCounter
from elman.preprocessing.utf8 import to_utf8


def test_counts_and_first_rows_match_pandas():
    frame = pd.DataFrame(np.random.default_rng(0).integers([20, 9, 8], size=(6000, 3)))
    frame = frame.astype({1: str, 2: str})
    factorizer, counter = GroupFactorizer(2), PairCounter()
    for _, batch in frame.groupby(frame.index // 100):
        groups = factorizer.factorize([to_utf8(batch[key].tolist()) for key in (1, 2)], len(batch))
        counter.add(groups, batch[0].to_numpy(), None)
    values = factorizer.get_values()
    pairs = zip(*counter.get_pairs(), strict=True)
    counts = {(index, *values[group]): count for group, index, count in pairs}
    assert counts == frame.value_counts().to_dict()
    assert factorizer.get_first_rows().tolist() == frame.drop_duplicates([1, 2]).index.tolist()
