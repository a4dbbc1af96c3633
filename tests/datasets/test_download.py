import io
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import folktables
import pandas as pd
import pytest
from census_people import raw_people, raw_text
from experiment_runs import command

from alphafair.cli.main import main
from alphafair.datasets import acs, download, load_acs
from alphafair.errors import AlphaFairError

ADDRESS = "/2016/csv_pca.zip"


@pytest.fixture(autouse=True)
def archive(publisher, zipped):
    publisher.files[ADDRESS] = zipped({"ss16pca.csv": raw_text()})
    return publisher.files[ADDRESS]


def assert_refused(publisher, message):
    with pytest.raises(AlphaFairError, match=message):
        load_acs(year=2016)
    assert not list(publisher.cache.rglob("*.zip"))


def test_concurrent_and_later_loads_share_one_download(publisher, capfd):
    with ThreadPoolExecutor(3) as pool:
        checksums = set(pool.map(lambda _: load_acs(year=2016).checksum, range(3)))
    assert checksums == {load_acs(year=2016).checksum}
    assert publisher.requests == [ADDRESS]
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("states_length", [True, False])
def test_a_cut_off_download_is_noticed_and_can_be_retried(states_length, publisher):
    publisher.cuts_off, publisher.states_length = True, states_length
    assert_refused(publisher, "cut short")
    publisher.cuts_off = False
    assert load_acs(year=2016).title == "ACS Income, CA 2016"


def test_wrong_content_is_never_cached(publisher, archive, zipped):
    for content, message in [
        (archive.replace(b"2018HU0000007", b"2018HU0000008"), "damaged"),
        (b"<html>Sign in to use this network</html>", "no plain zip"),
        (zipped({"ss14pca.csv": raw_text()}), "ss14pca.csv"),
    ]:
        publisher.files[ADDRESS] = content
        assert_refused(publisher, message)


def test_a_missing_file_gives_the_status(publisher):
    publisher.files.clear()
    assert_refused(publisher, "404")


def test_a_silent_server_is_given_up(publisher, monkeypatch):
    publisher.silent = True
    monkeypatch.setattr(download, "TIMEOUT", (5, 0.05))
    assert_refused(publisher, "in time")


def test_sizes_are_limited(publisher, monkeypatch):
    monkeypatch.setattr("alphafair.datasets.download.MAX_MEMBER_BYTES", 2000)
    assert_refused(publisher, "unpacks to more than 2,000 bytes")
    monkeypatch.setattr(download, "MAX_BYTES", 1000)
    assert_refused(publisher, "larger than 1,000 bytes")


def test_the_offline_error_gives_a_place_for_the_file_that_works(publisher, archive, monkeypatch):
    target = publisher.cache / "downloads" / "acs" / "2016" / "csv_pca.zip"
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/csv_pca.zip"
        monkeypatch.setattr(acs, "URL", url)
        with pytest.raises(AlphaFairError) as refusal:
            load_acs(year=2016)
        for part in (url, str(target), "dataset.path", "adult", "acs_sample", "german"):
            assert part in str(refusal.value)
        target.write_bytes(archive)
        assert load_acs(year=2016).title == "ACS Income, CA 2016"


def test_a_cache_that_cannot_be_written_is_explained(publisher):
    publisher.cache.write_text("a file, not a folder")
    with pytest.raises(AlphaFairError, match="ALPHAFAIR_CACHE"):
        load_acs(year=2016)


def test_a_stall_is_not_called_no_connection(publisher, monkeypatch):
    publisher.cuts_off = publisher.stalls = True
    monkeypatch.setattr(download, "TIMEOUT", (5, 0.3))
    assert_refused(publisher, "stalled")


def test_a_server_error_is_retried_a_few_times(publisher, monkeypatch):
    monkeypatch.setattr(download, "RETRY", download.RETRY.new(backoff_factor=0))
    publisher.failures = [503] * 9
    assert_refused(publisher, "503")
    assert len(publisher.requests) == 4
    publisher.failures = [500, 502, 524]
    assert load_acs(year=2016).title == "ACS Income, CA 2016"


def test_the_default_run_downloads_a_full_width_file(publisher, zipped, tmp_path):
    people = raw_people(1500)
    others = [f"PWGTP{number}" for number in range(1, 81)]
    others += [f"FLAG{number}" for number in range(284 - 80 - people.shape[1])]
    text = people.join(pd.DataFrame("00017", people.index, others)).to_csv(index=False)
    plain = pd.read_csv(io.StringIO(text), skipinitialspace=True)
    assert plain.shape[1] == 284
    files = {"ss15pca.csv": text, "ACS2015_PUMS_README.pdf": "%PDF"}
    publisher.files["/2015/csv_pca.zip"] = zipped(files)

    quick = ["folds=2", "n_jobs=1", "blackbox.n_estimators=3", "wrapper.iterations=2"]
    assert command("dataset=acs", *quick, f"output={tmp_path / 'run'}") == 0
    dataset = load_acs()
    assert dataset.title == "ACS Income, CA 2015"
    assert dataset.labels.tolist() == folktables.ACSIncome.df_to_numpy(plain)[1].tolist()
    assert publisher.requests == ["/2015/csv_pca.zip"]


def test_a_terminal_shows_the_progress(monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    load_acs(year=2016)
    assert "csv_pca.zip:   0%|" in terminal.getvalue()


def test_a_later_load_parses_nothing(monkeypatch):
    first = load_acs(year=2016)
    monkeypatch.delattr(acs, "_read")
    later = load_acs(year=2016)
    pd.testing.assert_frame_equal(later.features, first.features)
    assert later.checksum == first.checksum


def test_a_parsed_copy_serves_only_whole_and_for_its_own_task_and_archive(publisher, zipped):
    first = load_acs(year=2016)
    (parsed,) = publisher.cache.rglob("*.parquet")
    parsed.write_bytes(parsed.read_bytes()[:-50])
    assert load_acs(year=2016).checksum == first.checksum
    assert len(load_acs(year=2016, task="employment").labels) == 300
    fewer = raw_people()[:100].to_csv(index=False)
    parsed.with_name("csv_pca.zip").write_bytes(zipped({"ss16pca.csv": fewer}))
    assert len(load_acs(year=2016, task="employment").labels) == 100


def test_without_the_file_no_other_data_is_run(tmp_path, capsys):
    assert main(["run", "dataset=acs", f"output={tmp_path / 'run'}"]) == 2
    assert "/2015/csv_pca.zip: the server answered 404" in capsys.readouterr().err
    assert not (tmp_path / "run").exists()
