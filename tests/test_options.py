import inspect
from dataclasses import fields

import pytest

import alphafair
from alphafair.cli.main import main
from alphafair.options import Options, options_of

IN_PYTHON = {
    "audit": alphafair.audit,
    "fit": alphafair.repair,
    "frontier": alphafair.frontier,
    "AlphaTree": alphafair.AlphaTree,
    "FairWrapper": alphafair.FairWrapper,
}


@pytest.mark.parametrize("taker", IN_PYTHON)
def test_python_shows_each_option_in_its_signature_and_its_docstring(taker):
    shown, text = inspect.signature(IN_PYTHON[taker]).parameters, inspect.getdoc(IN_PYTHON[taker])
    assert "**" not in text
    assert [name for name in options_of(taker) if name not in shown or name not in text] == []


@pytest.mark.parametrize("command", ["audit", "fit", "frontier", "apply", "explain", "export"])
def test_a_command_offers_its_own_options_and_no_others(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    usage = capsys.readouterr().out.partition("\n\n")[0].replace("[", " ").replace("]", " ").split()
    offered = {each.name for each in fields(Options) if "--" + each.name.replace("_", "-") in usage}
    assert offered == set(options_of(command))


@pytest.mark.parametrize(("name", "value"), [("costs", (0, 1)), ("trees", 0), ("select", 2)])
def test_one_check_serves_the_command_the_function_and_the_class(name, value, capsys):
    wanted = options_of("fit")[name].metadata["check"].wanted
    typed = str(value).strip("()")
    assert main(["fit", "x.csv", "--criterion", "sp", "--output", "w", f"--{name}", typed]) == 2
    assert wanted in capsys.readouterr().err
    for call in (
        lambda: alphafair.repair("x.csv", criterion="sp", **{name: value}),
        lambda: alphafair.AlphaTree("sp", **{name: value}).fit(None, scores=[0.2, 0.7]),
    ):
        with pytest.raises(alphafair.AlphaFairError) as refused:
            call()
        assert wanted in str(refused.value)
