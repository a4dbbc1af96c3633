from alphafair.reports.experiment.sheet import fit_text

GROUPS = ("age < 25", "25 ≤ age < 50", "age ≥ 50", "sex = F")
CAPTION = f"15,000 rows, 5 folds. Black box: random forest. Groups: {', '.join(GROUPS)}."


def test_a_caption_breaks_between_groups_and_never_inside_one():
    for tenths in range(12, 70):
        lines = fit_text(CAPTION, tenths / 10, 9)[0].splitlines()
        assert len(lines) > 1
        assert " ".join(lines) == CAPTION
        assert all(any(group in line for line in lines) for group in GROUPS)


def test_a_long_word_is_made_smaller_and_never_broken():
    text, size = fit_text("target=pushup_blackbox, early_stop=false", 1.0, 9)
    assert text.splitlines() == ["target=pushup_blackbox,", "early_stop=false"]
    assert size < 6
