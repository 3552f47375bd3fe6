"""Typed settings, and YAML files of them with inheritance and overrides."""

from collections.abc import Sequence
from difflib import get_close_matches
from functools import reduce
from pathlib import Path
from typing import Any, Self

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from .errors import InputError

Tree = dict[str, Any]
PACKAGE = Path(__file__).parent
CONFIGS = (PACKAGE if (PACKAGE / "configs").is_dir() else PACKAGE.parent) / "configs"  # installed, or in a clone


class Settings(BaseModel):
    """Immutable, validated, and strict about keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _suggest_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                nearest = get_close_matches(str(key), cls.key_paths(), n=1, cutoff=0)[0]
                raise ValueError(f"unknown key '{key}'; did you mean '{nearest}'?")
        return values

    @classmethod
    def key_paths(cls) -> list[str]:
        """Every key, nested ones as `section.key`."""
        paths = list(cls.model_fields)
        for name, field in cls.model_fields.items():
            if isinstance(field.default, Settings):
                paths += [f"{name}.{path}" for path in field.default.key_paths()]
        return paths

    @classmethod
    def parse(cls, values: Any, source: Path | str) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            place = [str(source), ".".join(map(str, first["loc"])), first["msg"].removeprefix("Value error, ")]
            raise InputError(": ".join(filter(None, place))) from None

    @classmethod
    def load(cls, path: Path | str | None, overrides: Sequence[str] = ()) -> Self:
        """Read `path` over the file that its `inherit_from` names, then apply overrides such as `model.width=64`."""
        return cls.parse(read_config(path, overrides), path or "settings")


def read_config(path: Path | str | None, overrides: Sequence[str] = ()) -> Tree:
    return reduce(merged, map(_override, overrides), _inherited(_locate(Path(), path)) if path else {})


def read_yaml(path: Path) -> Tree:
    if not path.is_file():
        raise InputError(f"{path}: no such config file")
    values = _parse_yaml(path.read_bytes(), path) or {}
    if not isinstance(values, dict):
        raise InputError(f"{path} must hold keys and values")
    return values


def _locate(folder: Path, name: Path | str) -> Path:
    """A file in the folder or, for a bare name such as `dense_grid64`, one of the package's own configs."""
    path = Path(name)
    if path.suffix or len(path.parts) != 1 or (folder / path).is_file():
        return folder / path
    known = sorted(config.stem for config in CONFIGS.glob("*.yaml"))
    if path.name not in known:
        raise InputError(f"no config is named '{name}': give a YAML file, or one of {', '.join(known)}")
    return CONFIGS / f"{name}.yaml"


def _inherited(path: Path, heirs: tuple[Path, ...] = ()) -> Tree:
    if path.resolve() in heirs:
        raise InputError(f"{path} inherits from itself")
    values = read_yaml(path)
    parent = values.pop("inherit_from", None)
    return merged(_inherited(_locate(path.parent, str(parent)), (*heirs, path.resolve())), values) if parent else values


def _override(text: str) -> Tree:
    keys, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"'{text}' is not an override: write KEY=VALUE, such as training.steps=1000")
    return reduce(lambda inner, key: {key: inner}, reversed(keys.split(".")), _parse_yaml(value, text))


class _Loader(yaml.SafeLoader):
    """PyYAML lets a repeated section silently replace the first."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        names = [key.value for key, _ in node.value]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise yaml.YAMLError(f"'{repeated[0]}' appears twice")
        return super().construct_mapping(node, deep)


def _parse_yaml(text: str | bytes, source: object) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.YAMLError as error:
        raise InputError(f"{source} is not valid YAML: {' '.join(str(error).split())}") from None


def merged(base: Any, changes: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: merged(base.get(key), value) for key, value in changes.items()}
