import subprocess
import sys

import numpy as np
import pytest

from tsbias import SpectrumLogger
from tsbias.errors import InputError
from tsbias.runs import RunReader, read_status
from tsbias.spectrum import Diagnosis

TRUE = np.random.default_rng(0).normal(size=(12, 48, 3))


def test_probes_come_back_with_their_spectra_and_windows(tmp_path):
    with SpectrumLogger(tmp_path, names="abc", step_seconds=3600) as log:
        log.probe(0, TRUE / 2, TRUE, inputs=-TRUE)
        log.loss(5, np.float32(0.25))
        log.probe(np.int64(5), TRUE, TRUE)
        assert read_status(tmp_path).live
    run = RunReader.whole(tmp_path)
    assert (run.status.state, run.status.step, run.progress[0].loss) == ("finished", 5, 0.25)
    assert (run.info.channels, run.info.step_seconds) == (("a", "b", "c"), 3600)
    assert [probe.mse for probe in run.probes] == pytest.approx([np.mean(TRUE**2) / 4, 0])
    probe = run.probe(0)
    np.testing.assert_allclose(Diagnosis(probe.sums).energy_ratio[1:], 0.25, rtol=1e-5)
    np.testing.assert_array_equal(probe.samples.true, TRUE[list(probe.samples.indices)])
    np.testing.assert_array_equal(probe.samples.inputs, -probe.samples.true)


def test_a_probe_of_many_channels_is_small(tmp_path):
    wide = np.random.default_rng(0).normal(size=(4, 720, 862)).astype(np.float32)
    with SpectrumLogger(tmp_path) as log:
        log.probe(0, wide, wide, inputs=wide[:, :96])
    assert next((tmp_path / "probes").iterdir()).stat().st_size < 500_000


def test_mistakes_are_named_and_leave_the_run_whole(tmp_path):
    with SpectrumLogger(tmp_path) as log:
        log.probe(3, TRUE, TRUE)
        with pytest.raises(InputError, match="above 3"):
            log.probe(2, TRUE, TRUE)
        with pytest.warns(match="first probe of each step"):
            log.probe(3, TRUE[:5], TRUE[:5])
        with pytest.raises(InputError, match="horizon and channels"):
            log.probe(4, TRUE[:, :24], TRUE[:, :24])
        with pytest.raises(InputError, match="shape"):
            log.probe(4, TRUE[..., :1], TRUE)
    with pytest.raises(InputError, match="closed"):
        log.probe(4, TRUE, TRUE)
    with pytest.raises(InputError, match=r"already holds a run; choose another folder$"):
        SpectrumLogger(tmp_path)
    assert len(RunReader.whole(tmp_path).probes) == 1


def test_a_damaged_probe_is_named(tmp_path):
    with SpectrumLogger(tmp_path) as log:
        log.probe(0, TRUE, TRUE)
    path = next((tmp_path / "probes").iterdir())
    path.write_bytes(path.read_bytes()[:999])
    with pytest.raises(InputError, match=path.name):
        RunReader(tmp_path).probe(0)


@pytest.mark.parametrize(("last_line", "state"), [("", "finished"), ("1 / 0", "failed")])
def test_a_logger_left_open_ends_with_the_program_and_needs_no_torch(tmp_path, last_line, state):
    code = (
        "import sys, tsbias; log = tsbias.SpectrumLogger(sys.argv[1]);"
        "log.probe(0, [[1, 2]], [[2, 1]]); print({'torch', 'pandas'} & sys.modules.keys());"
    )
    command = [sys.executable, "-c", code + last_line, tmp_path]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "set()\n"
    assert read_status(tmp_path).state == state
