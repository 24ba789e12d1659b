import numpy as np
import pytest

from VirtualChimaeraLib.evaluation.scores import acceptance_interval, acceptance_rate, f1_scores


@pytest.mark.parametrize(
    ("mean", "deviation", "mode", "interval"),
    [
        (131.94, 20.39, 127.06, (85.12, 168.99)),
        (116.75, 20.66, 118.19, (76.77, 159.61)),
        (34.98, 9.78, 30.69, (9.33, 52.04)),
        (52.39, 10.87, 47.93, (24.43, 71.43)),
    ],
)
def test_the_acceptance_intervals_are_those_of_the_papers_table_3(mean, deviation, mode, interval):
    assert acceptance_interval(mean, deviation, mode) == pytest.approx(interval, abs=0.02)


def test_a_normal_population_accepts_95_percent_of_itself_and_none_of_a_distant_one():
    real, virtual = np.random.default_rng(0).normal(100, 10, (2, 4000))
    assert acceptance_rate(virtual, real) == pytest.approx(0.954, abs=0.015)
    assert acceptance_rate(virtual + 100, real) == 0


def test_f1_counts_points_within_each_threshold():
    true = np.arange(4)[:, None] * np.array([10.0, 0, 0])
    assert f1_scores(true + np.array([0.5, 0.5, 1.5, 3])[:, None] * [0, 1, 0], true) == pytest.approx([0.5, 0.75])
