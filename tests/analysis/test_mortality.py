import numpy as np
import pytest

from tfdbench.analysis.mortality import make_mortality_table


def test_scores_have_their_closed_forms():
    died = np.arange(100) < 20
    rows = make_mortality_table({"blind": np.zeros(100), "perfect": died * 1.0}, died, "").rows
    assert [[row.cells[index].text for index in (0, 3)] for row in rows] == [["0.500", "0.200"], ["1.000", "1.000"]]
    assert rows[1].cells[2].text == "+0.500 to +0.500"


def test_outcomes_are_aligned_with_stays(real_data, cli):
    if not (real_data / "physionet/Outcomes-a.txt").is_file():
        pytest.skip("needs physionet/Outcomes-a.txt under TFDBENCH_DATA")
    (row,) = (line.split() for line in cli("mortality --imputers lerp").stdout.splitlines() if line.startswith("Lerp"))
    assert float(row[1]) > 0.75  # shuffled outcomes would give 0.5
