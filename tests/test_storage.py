import numpy as np
import pytest

from mesolith import MesolithError, storage
from mesolith.seeds import seeded
from mesolith.storage import Archive, replacing


@pytest.fixture
def saved(tmp_path):
    Archive("model", {"a/b": np.arange(3)}, {"seed": np.int64(4)}).save(tmp_path / "m.npz")
    return tmp_path / "m.npz"


def test_an_archive_reads_back(saved):
    archive = Archive.load(saved, "model")
    assert (archive.under("a/")["b"].tolist(), archive.metadata) == ([0, 1, 2], {"seed": 4})


def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(saved):
    def write_half():
        with replacing(saved) as scratch:
            scratch.write_text("half")
            raise OSError(28, "No space left on device")

    before = saved.read_bytes()
    with pytest.raises(MesolithError, match=r"m.npz: cannot be written \(No space left"):
        write_half()
    assert [path.read_bytes() for path in saved.parent.iterdir()] == [before]


def test_other_kinds_and_versions_are_refused_by_name(saved, monkeypatch):
    with pytest.raises(MesolithError, match=r"m.npz: is a model file, but a stones file"):
        Archive.load(saved, "stones")
    monkeypatch.setattr(storage, "FORMAT_VERSION", 0)
    with pytest.raises(MesolithError, match=r"m.npz: written by a newer version"):
        Archive.load(saved)


def test_cut_off_foreign_and_missing_files_are_named(saved):
    saved.write_bytes(saved.read_bytes()[:-30])
    with pytest.raises(MesolithError, match=r"m.npz: .*not a complete"):
        Archive.load(saved)
    np.savez(saved, x=[1])
    with pytest.raises(MesolithError, match="not written by mesolith"):
        Archive.load(saved)
    with pytest.raises(MesolithError, match=r"absent.npz: no such file"):
        Archive.load(saved.with_name("absent.npz"))


def test_pickles_are_never_loaded(saved):
    np.savez(saved, **np.load(saved), extra=np.array([{}]))
    with pytest.raises(MesolithError, match="allow_pickle"):
        Archive.load(saved)


@pytest.mark.parametrize("rng", [None, 7, np.random.default_rng(7)])
def test_the_stored_seed_repeats_the_draws(rng):
    generator, seed = seeded(rng)
    assert generator.random() == seeded(seed)[0].random()
