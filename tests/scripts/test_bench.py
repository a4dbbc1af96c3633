import pytest

from alphafair import AlphaFairError
from scripts.bench import __main__ as bench
from scripts.bench import timing


def test_timers_take_turns_and_the_best_is_set_against_the_floor():
    readings = iter([(4, 0), (9, 30), (2, 0), (7, 20), (3, 0), (5, 10)])
    lines = timing.in_turns("job", dict.fromkeys(["reading", "ours"], readings.__next__))
    assert list(lines) == [
        ["job", "floor: reading", "2.000", "1.00", ""],
        ["", "ours", "5.000", "2.50", "10"],
    ]


def test_a_failed_command_is_not_timed(tmp_path):
    with pytest.raises(AlphaFairError, match="no such thing"):
        timing.process(tmp_path, "sys.exit('no such thing')")()


def test_one_part_goes_from_the_data_to_the_page(census_file, monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(timing, "MOST_TURNS", 1)
    page = tmp_path / "page.md"
    page.write_text("<!-- results -->\n<!-- end of results -->\n")
    options = ["--only", "sql", "--max-rows", "2000", "--page", str(page)]
    assert bench.main(["--acs", census_file, *options]) == 0
    printed = capsys.readouterr().out
    assert printed.count("| job |") == 1
    assert "| score 2,000 rows | floor: DuckDB copies the table |" in printed
    assert printed in page.read_text("utf-8")
