from pathlib import Path

import pytest

from sparse_convonet import InputError
from sparse_convonet.training import Config

CONFIGS = Path(__file__).parents[1] / "configs"


def test_overrides_beat_the_file_which_beats_its_parent(tmp_path):
    (tmp_path / "base.yaml").write_text("seed: 1\ntraining: {minutes: 5, steps: 7, learning_rate: 1e-3}")
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/child.yaml").write_text("inherit_from: ../base.yaml\ntraining: {minutes: 6, steps: 8}")
    config = Config.load(tmp_path / "sub/child.yaml", ["training.steps=9", "model.planes=null", "model.volume=[8, 16]"])
    assert (config.seed, config.training.minutes, config.training.steps) == (1, 6, 9)
    assert (config.training.learning_rate, config.model.planes, config.model.volume) == (0.001, None, (8, 16))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("training: {learning_rte: 1}", "training: unknown key 'learning_rte'; did you mean 'learning_rate'"),
        ("batch_size: 4", "did you mean 'data.batch_size'"),
        ("data: {batch_size: 0}", "data.batch_size: Input should be greater than 0"),
        ("model: {volume: null, planes: null}", "cannot both"),
        ("training: {minutes: null}", "set minutes or steps"),
        ("inherit_from: config.yaml", "inherits from itself"),
        ("inherit_from: nowhere.yaml", "no such config"),
        ("seed: [", "not valid YAML"),
        ("seed: !!python/name:os.getcwd", "not valid YAML"),
        ("data: {rays: 20000}\ndata: {queries: 200}", "'data' appears twice"),
        ("- 1", "keys and values"),
    ],
)
def test_a_bad_config_gets_one_line(tmp_path, text, message):
    (tmp_path / "config.yaml").write_text(text)
    with pytest.raises(InputError, match=message) as error:
        Config.load(tmp_path / "config.yaml")
    assert "\n" not in str(error.value)


def test_our_configs_are_found_by_name_and_through_no_link():
    assert Config.load("dense_grid64") == Config.load(CONFIGS / "dense_grid64.yaml")
    assert not any(path.is_symlink() for path in (CONFIGS.parent / "sparse_convonet").iterdir())


def test_sparse_vol_is_the_default_and_the_shipped_recipe_has_its_model():
    assert Config.load(CONFIGS / "sparse_vol.yaml") == Config()
    assert Config.load(CONFIGS / "shipped.yaml").model == Config().model
