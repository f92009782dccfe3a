"""Recall and false positives on the model-labelled samples, and the forms that must hold exactly."""

import pytest

from sidecar.redaction import redact
from tests.redaction.labelled_samples import BATCHES, Sample, is_exact, leaks, load

SEEDS = range(2)


def samples(label: str, seed: int) -> list[Sample]:
    return [sample for batch in BATCHES for sample in load(f"{batch}-{label}", seed)]


def needs_brevity(sample: Sample) -> bool:
    """A password with no name counts only in a short message."""
    padding = " " * 80
    return len(sample.text) <= 80 and redact(sample.text + padding) != sample.expected + padding


@pytest.mark.parametrize("batch", BATCHES)
def test_a_batch_has_at_least_150_of_each_label(batch):
    secrets, ordinary = load(f"{batch}-secrets"), load(f"{batch}-ordinary")
    assert min(len(secrets), len(ordinary)) >= 150
    assert all(sample.secrets for sample in secrets)
    assert not any(sample.secrets for sample in ordinary)


@pytest.mark.parametrize("seed", SEEDS)
def test_98_percent_of_credentials_go_and_their_sentence_stays(seed):
    secrets = samples("secrets", seed)
    missed = [sample.text for sample in secrets if not is_exact(sample)]
    assert len(missed) <= 0.02 * len(secrets), missed


@pytest.mark.parametrize("seed", SEEDS)
def test_under_1_percent_of_ordinary_text_changes(seed):
    ordinary = samples("ordinary", seed)
    changed = [redact(sample.text) for sample in ordinary if not is_exact(sample)]
    assert len(changed) < 0.01 * len(ordinary), changed


@pytest.mark.parametrize("label", ["secrets", "ordinary"])
def test_every_tuning_sample_comes_out_exactly(label):
    tuning = load(f"tuning-{label}")
    assert [redact(sample.text) for sample in tuning] == [sample.expected for sample in tuning]


def test_samples_are_found_inside_one_long_message():
    exact = [sample for sample in samples("secrets", 0) if is_exact(sample) and not needs_brevity(sample)]
    joiner = "\n\nNext, something else.\n\n"
    result = redact(joiner.join(sample.text for sample in exact))
    assert result.split(joiner) == [sample.expected for sample in exact]


def test_the_measure_counts_a_partly_removed_credential_as_a_leak():
    assert leaks(Sample("password=hunter2 tail-of-it", "password=[redacted]", ["hunter2 tail-of-it"]))
    assert not leaks(Sample("password=hunter2", "password=[redacted]", ["hunter2"]))
