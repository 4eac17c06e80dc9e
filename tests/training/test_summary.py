def test_summary_states_majority_baseline_and_unvalidated_classes(train, words):
    card = train(*words(ski=250, nen=3), epochs=1).model.card
    assert "Majority baseline (always 'ski'): 100.0%." in card
    assert "for lack of validation rows: 1 of 2 classes ('nen')." in card
    assert "also in the training rows" not in card


def test_summary_states_overlap_and_accuracy_without_it(train, words):
    (texts, labels), (new_texts, _) = words(ski=60, nen=40), words(ski=4)
    repeated = [text.upper() for text in texts[:6]]
    splits = ["train"] * 100 + ["test"] * 10
    labels += ["ski"] * 7 + ["nen"] * 3
    card = train(texts + repeated + new_texts, labels, splits=splits, hold_out=0).model.card
    assert "10 test rows: 70.0%. Majority baseline (always 'ski'): 70.0%." in card
    assert "6 of the test rows have a text that is also in the training rows." in card
    assert "Accuracy on the other 4: 25.0%." in card


def test_summary_names_the_base_labels_that_are_lost(train, words):
    base = train(*words(ski=5, nen=5, son=5), epochs=1)
    card = train(*words(SKI=5, nen=5), base=base, epochs=1).model.card
    assert "lacks 1 of the base model's ('son')" in card
