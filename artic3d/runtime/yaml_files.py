"""Reading the YAML files that users write."""

from pathlib import Path
from typing import Any

import yaml

from artic3d.runtime.errors import Artic3dError


class _NoRepeats(yaml.constructor.BaseConstructor):
    """YAML readers let the last of two like keys win, and the first is then silently lost."""

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


class _Loader(yaml.SafeLoader, _NoRepeats):
    pass


class _TextLoader(_NoRepeats, yaml.BaseLoader):
    pass


def lowered(entries: dict[Any, Any], place: object, deep: bool = False) -> dict[Any, Any]:
    """With its keys in lower case."""
    result: dict[Any, Any] = {}
    for key, value in entries.items():
        if (name := str(key).strip().lower()) in result:
            raise Artic3dError(f"{place}: {name} is given twice, in different letter cases")
        result[name] = lowered(value, place, deep) if deep and isinstance(value, dict) else value
    return result


def read_yaml(path: Path, text: bool = False) -> dict[Any, Any]:
    """With `text`, every value stays as it was typed: a photo called 007 or "no" is not a number or a truth."""
    try:
        content = yaml.load(path.read_bytes(), _TextLoader if text else _Loader)
    except OSError as error:
        raise Artic3dError(f"{path}: {error.strerror}") from error
    except yaml.YAMLError as error:
        raise Artic3dError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(content, dict | None):
        raise Artic3dError(f"{path} must hold `key: value` lines")
    return content or {}
