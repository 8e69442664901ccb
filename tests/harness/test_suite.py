"""A wrong suite is refused before any work, and the error names the key."""

import re

import pytest

import robustxai as rx

GRID = '[[grid]]\nattacks = ["slack-lime"]\nexplainers = ["lime"]\n'
COMPAS = 'datasets = ["compas"]\n'


def grid(**keys):
    keys = {"attacks": '["slack-lime"]', "explainers": '["lime"]'} | keys
    return COMPAS + GRID + "[[grid]]\n" + "".join(f"{k} = {v}\n" for k, v in keys.items())


def dataset(keys):
    return f'datasets = ["german", {{ {keys} }}]\n{GRID}'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"row = 3\n{COMPAS}{GRID}", "row: There is no such key. Did you mean 'rows'?"),
        (f'rows = "30"\n{COMPAS}{GRID}', "rows: Input should be a valid integer"),
        (f"rows = 0\n{COMPAS}{GRID}", "rows: Input should be greater"),
        (f"rows = 700\n{COMPAS}{GRID}", "rows: 700 rows are needed, but only 617"),
        (f"seeds = [1, 1]\n{COMPAS}{GRID}", "seeds: Each seed may be listed once"),
        (f"seeds = [-1]\n{COMPAS}{GRID}", "seeds[0]:"),
        (f"held_out = 0.9999\n{COMPAS}{GRID}", "held_out:"),
        (GRID, "datasets: This key is needed"),
        (COMPAS + GRID.replace("[[grid]]", "[grid]"), "grid: Write [[grid]]"),
        (COMPAS + GRID + "rows = 3", "grid[0].rows: This key belongs at the top"),
        (COMPAS + "[[grid]\n", "cannot be read as TOML"),
        (grid(generator='["kde"]'), "grid[1].generator: There is no such key. Did you mean 'gen"),
        (grid(attacks="[]"), "grid[1].attacks:"),
        (
            grid(attacks='["slack_shap"]'),
            "grid[1].attacks[0]: There is no attack 'slack_shap'. Did",
        ),
        (grid(attacks="[{ threshold = 1 }]"), "grid[1].attacks[0].name: This key is needed"),
        (grid(attacks='[{ name = "slack-ime", threshold = 5 }]'), "attacks[0]: threshold must"),
        (grid(attacks='[{ name = "slack-ime", treshold = 1 }]'), "attacks[0].treshold: There is"),
        (grid(attacks='[{ name = "slack-ime", discriminator = "a:b" }]'), ".discriminator: Cannot"),
        (grid(attacks='[{ name = "slack-ime", label = "slack-lime" }]'), "two different things"),
        (grid(explainers='["ime", "shap"]'), "grid[1].explainers[1]: There is no explainer"),
        (grid(explainers='[{ name = "ime", n_samples = 3 }]'), "explainers[0]: n_samples must"),
        (grid(explainers='[{ name = "ime", generator = "kde" }]'), "explainers[0].generator:"),
        (grid(explainers='["os:getcwd"]'), "explainers[0]: It cannot be called with (model, X)"),
        (grid(generators='["json:JSONDecoder"]'), "generators[0]: json:JSONDecoder is not a sub"),
        (grid(attack_generators='["same", "gan"]'), "grid[1].attack_generators[1]: There is no"),
        (grid(thresholds="[0.5, 2]"), "grid[1].thresholds[1]:"),
        (grid(only='["german"]'), "grid[1].only: 'german' is not among"),
        (f'study = "card"\n{COMPAS}', "study: There is no study 'card'"),
        (f'study = "drift"\n{COMPAS}', "generators: This key is needed"),
        (
            'study = "drift"\ngenerators = ["kde"]\n'
            f'explainers = [{{ name = "ime", output = 0 }}]\n{COMPAS}',
            "nothing to pick",
        ),
        (f'study = "drift"\ngenerators = ["kde"]\nexplainers = ["lime"]\n{COMPAS}', "Shapley"),
        ('study = "convergence"\ndatasets = ["german"]', "datasets[0]: Exact values are found"),
        (grid(generators='["gan"]'), "grid[1].generators[0]: There is no generator"),
        (grid(generators='[{ name = "kde", bandwidth = -1 }]'), "generators[0]: bandwidth must"),
        (grid(generators='[{ name = "noise", around_row = "no" }]'), "generators[0]: around_row"),
        (dataset('table = "compass"'), "datasets[1]: There is no bundled table"),
        (dataset('table = "german"'), "datasets[1]: Two datasets are called 'german'"),
        (dataset('table = "compas", path = "a.csv"'), "datasets[1]: Give either"),
        (dataset('path = "a.csv"'), "datasets[1]: The key 'sensitive' is needed"),
        (dataset('path = "a.csv", sensitive = "x"'), "datasets[1]: Cannot read"),
        (dataset('table = "compas", sensitive = "rase"'), "datasets[1].sensitive: Column 'rase'"),
        (dataset('table = "compas", biased = { equals = "other" }'), "Did you mean 'Other'?"),
        (dataset('table = "compas", biased = { column = "age" }'), "biased: The rule must read"),
        (
            dataset('table = "mvnorm", biased = { above = 99 }'),
            "datasets[1].biased: The rule 'X1 > 99'",
        ),
        (dataset('table = "compas", cover = "dice"'), "datasets[1].cover: Give"),
        (dataset('table = "compas", cover = { column = "race" }'), "may not read the sensitive"),
    ],
)
def test_a_wrong_key_is_named_before_any_work(text, message, tmp_path, capsys):
    (tmp_path / "suite.toml").write_text(text)
    with pytest.raises(rx.InputError, match=re.escape(message)):
        rx.run(tmp_path / "suite.toml", out=tmp_path / "out")
    assert capsys.readouterr().err == ""  # no progress
    assert not (tmp_path / "out").exists()


def test_a_missing_file_is_not_taken_for_a_shipped_suite():
    with pytest.raises(rx.InputError, match=r"no suite file 'demo\.toml'"):
        rx.run("demo.toml")
