"""An operation's arguments as one self-contained JSON Schema, for OpenAPI and for MCP."""

from typing import Any

from bot.office.operation import Operation


def input_schema(operation: Operation) -> dict[str, Any]:
    schema = operation.arguments.model_json_schema()
    definitions = schema.pop("$defs", {})

    def inlined(node: Any) -> Any:
        if isinstance(node, list):
            return [inlined(item) for item in node]
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            return inlined(definitions[node["$ref"].rpartition("/")[2]])
        # Pydantic's titles only repeat the names. An argument called "title" is a mapping.
        return {k: inlined(v) for k, v in node.items() if not (k == "title" and isinstance(v, str))}

    return {"properties": {}, **inlined(schema)}
