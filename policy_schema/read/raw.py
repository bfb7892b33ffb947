"""Looks into a file's values before a model has checked them. The wrong type reads as empty."""

from typing import Any


def items(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def texts(value: object) -> list[tuple[int, str]]:
    return [(index, item) for index, item in enumerate(items(value)) if isinstance(item, str)]


def mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
