"""`train detector` and `evaluate detector`, on a small folder of simulated recordings."""

import json
import re
import shutil

import numpy as np
import pytest

from models.detector.corpus import Corpus
from models.detector.model import load_detector
from models.detector.recordings import read_recordings
from models.detector.training import SOURCES, train, versioned
from models.simulation import fires
from models.simulation.days import ordinary_air
from models.simulation.scenes import Dice
from models.simulation.sensors import Sensor
from schemas.config.settings import Config
from schemas.errors import InputError

START = 1_767_254_400
ODD_NODE = "<script>a</script>"
QUICK = ("--effort", "0.01")
FIRES = {
    **{f"flame{k}.csv": ("flaming", fires.flaming(60 + 50 * k, 0.05)) for k in range(3)},
    **{f"embers{k}.csv": ("smoldering", fires.smoldering(500 + 200 * k, peak_ppm=90)) for k in range(3)},
}


def write_recording(path, since_s, air):
    values = Sensor().read(since_s, air, Dice(len(since_s)))
    rows = (
        f"{ODD_NODE},{START + s:.0f},{t:.2f},{smoke:.2f},{co:.1f}\n"
        for s, (t, smoke, co) in zip(since_s, values[:, :3], strict=True)
    )
    path.write_text("node,time,temperature_c,smoke_pct_m,co_ppm\n" + "".join(rows))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, index = tmp_path_factory.mktemp("recordings"), ["file,kind,ignition", "day.csv,ambient,"]
    for file, (kind, scene) in FIRES.items():
        since_s = np.arange(-60, scene.duration_s, 5.0)
        write_recording(folder / file, since_s, scene.air(since_s))
        index.append(f"{file},{kind},{START}")
    day_s = np.arange(0, 86_400, 60.0)
    write_recording(folder / "day.csv", day_s, ordinary_air(day_s, Dice(0)))
    (folder / "index.csv").write_text("\n".join(index))
    return folder


def edited(folder, tmp_path, pattern, replacement):
    copy = shutil.copytree(folder, tmp_path / "copy")
    (copy / "index.csv").write_text(re.sub(pattern, replacement, (copy / "index.csv").read_text()))
    return copy


def table(printed, title):
    """The rows under a title, each cut into its cells."""
    (block,) = [block for block in printed.split("\n\n") if block.startswith(title)]
    return [re.split(r"\s{2,}", line.strip()) for line in block.splitlines()[2:]]


def test_a_trained_model_raises_the_alarm_under_its_own_version(emberwatch, folder, tmp_path):
    mislabelled = edited(folder, tmp_path, "flame0.csv,flaming", "flame0.csv,nuisance")
    printed = emberwatch("train", "detector", mislabelled, "--out", tmp_path / "own.model", *QUICK).stdout
    assert "Left out flame0.csv: it looks so much like a fire" in printed and "Learned from 5 fires" in printed
    own = load_detector(tmp_path / "own.model")
    assert set(own.experts) == set(SOURCES) and own.version != load_detector().version
    (tmp_path / "own.toml").write_text('[detection]\nmodel = "own.model"\nevidence = ["ga-bpnn", "svr"]\n')
    events = emberwatch("replay", folder / "flame0.csv", "--json", "--config", tmp_path / "own.toml").stdout
    assert own.version in next(line for line in events.splitlines() if json.loads(line).get("level") == "alarm")


def test_the_seed_decides_the_model(folder):
    def version(seed):
        corpus = Corpus.gather(read_recordings(folder, Config()), seed, effort=0.01)
        return versioned(train(corpus, seed, 0.01, {"ga-bpnn": SOURCES["ga-bpnn"]}, [("ga-bpnn",)])).version

    assert version(1) == version(1) != version(2)


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        (r"\nembers.*", "", "at least 4 usable fires.* there are 3"),
        (rf"smoldering,{START}", "smoldering,", "embers0.csv is left out because the index gives no ignition"),
        (r"\nday.csv,ambient,", "", "at least 60 minutes of ambient or nuisance recordings"),
        (f"{START}", "1577836800", "line 3: the ignition lies outside flame0.csv"),
        ("ambient", "quiet", "line 2: the kind 'quiet' is not one of"),
        ("day.csv", "night.csv", "line 2: there is no file 'night.csv'"),
        ("flame1.csv", "flame0.csv", "line 4: flame0.csv is listed twice"),
        ("kind", "type", "kind"),
    ],
)
def test_data_that_cannot_give_a_sound_model_is_refused(folder, tmp_path, pattern, replacement, message):
    with pytest.raises(InputError, match=message):
        Corpus.gather(read_recordings(edited(folder, tmp_path, pattern, replacement), Config()), seed=0, effort=0.01)


def test_a_fire_in_which_nothing_happens_is_not_learned_from(folder, tmp_path):
    copy = edited(folder, tmp_path, r"\Z", f"\nnothing.csv,flaming,{START}")
    shutil.copy(copy / "day.csv", copy / "nothing.csv")
    corpus = Corpus.gather(read_recordings(copy, Config()), seed=0, effort=0.01)
    assert set(corpus.fires) == set(FIRES) and "no node shows enough" in corpus.left_out["nothing.csv"]


def test_mistakes_on_the_command_line_get_a_sentence(emberwatch, folder, tmp_path):
    assert "not a folder with an index.csv" in emberwatch("evaluate", "detector", tmp_path, status=2).stderr
    assert "one of the inputs" in emberwatch("train", "detector", folder, "--out", folder / "day.csv", status=2).stderr


def test_evaluation_prints_tables_and_writes_a_page_that_stands_alone(emberwatch, folder, tmp_path):
    printed = emberwatch("evaluate", "detector", folder, "--nuisances", 4, cwd=tmp_path).stdout
    for _, _, warning_s, alarm_s, gained_s, conventional_s, *_ in table(printed, "Each fire"):
        assert 0 < int(warning_s) <= int(alarm_s) and int(gained_s) == int(conventional_s) - int(alarm_s) > 0
    # No alarm in a day bounds the rate at three a day.
    assert table(printed, "No fire")[0][:5] == [
        "ambient recordings",
        "0.143 node-weeks",
        "0",
        "0",
        "1,095.0 a node-year",
    ]
    assert float(table(printed, "Calibration")[-1][-1]) > 0.9 > 0.1 > float(table(printed, "Calibration")[0][-1])
    places = table(printed, "After 21 days in a simulated mall of 8 rooms")
    assert [row[0] for row in places] == [
        f"{kind} room, {when}" for kind in ("still", "busy") for when in ("closed", "open")
    ]
    assert all(
        float(belief) <= 0.9 and float(gain[:-1]) > 1 and missed == "0" for _, belief, gain, missed, *_ in places
    )
    page = (tmp_path / "detector-report.html").read_text()
    assert page.count('class="line alarm"') == page.count('class="line conventional"') == 4 * len(FIRES)
    assert "<script" not in page and "&lt;script&gt;" in page and not re.search(r"https?:|src=", page)


def test_cross_validation_scores_each_fire_once_and_compares_every_model(emberwatch, folder, tmp_path):
    options = "--cross-validate", "--folds", 2, "--nuisances", 4, *QUICK
    printed = emberwatch("evaluate", "detector", folder, *options, cwd=tmp_path).stdout
    assert [row[0] for row in table(printed, "Each fire")] == sorted(FIRES)
    errors = {name: (float(mse), float(rmse)) for name, mse, rmse, *_ in table(printed, "Models")}
    assert len(errors) == 10 and {"bpnn", "svr", "gradient boosting", "ga-bpnn + pso-lssvm"} < set(errors)
    assert all(rmse == pytest.approx(mse**0.5, abs=0.002) for mse, rmse in errors.values())
    assert errors["ga-bpnn"] < errors["pso-lssvm, linear"]
