import pytest

from alphafair import AlphaFairError
from scripts.bench import __main__ as bench
from scripts.bench import timing


def test_timers_take_turns_and_the_best_is_set_against_the_floor():
    timer = iter([(4, 0), (9, 30), (2, 0), (7, 20), (3, 0), (5, 10)]).__next__
    (line,) = timing.beside("reading", timer, {"ours": timer})
    assert line.cells() == ["ours", "reading", "2.50", "5.00", "2.00", "10", ""]


def test_a_failed_command_is_not_timed(tmp_path):
    with pytest.raises(AlphaFairError, match="no such thing"):
        timing.process(tmp_path, "sys.exit('no such thing')")()


def test_one_part_goes_from_the_data_to_both_pages(census_file, monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(timing, "MOST_TURNS", 1)
    monkeypatch.setattr(bench, "PARTS", {"sql": bench.PARTS["sql"]})
    monkeypatch.setattr(bench, "HEADLINES", ["the scorecard's SQL"])
    monkeypatch.setattr(bench, "ROOT", tmp_path)
    results, page = tmp_path / bench.RESULTS, tmp_path / bench.PAGE
    for each in (results, page):
        each.parent.mkdir(parents=True)
        each.write_text("Before\n<!-- results -->\nold\n<!-- end of results -->\nAfter\n")
    assert bench.main(["--acs", census_file, "--max-rows", "20000", "--write"]) == 0
    printed, written = capsys.readouterr().out, page.read_text("utf-8")
    assert printed.strip() in results.read_text("utf-8")
    headline, other = (line for line in printed.splitlines() if "DuckDB copies" in line)
    assert all(part in written for part in ("Before", headline, "After"))
    assert not any(part in written for part in ("old", other))
