"""Write resources/model.schema.json, the model file's JSON Schema: `python -m scripts.make_schema`."""

import json
from pathlib import Path

from segstudio.core.model.file import Model
from segstudio.core.segmenters.registry import SEGMENTERS

SCHEMA_FILE = Path(__file__).parents[1] / "resources" / "model.schema.json"


def model_schema() -> dict:
    schema = Model.model_json_schema()
    schema["$defs"]["Segmenter"] = {"oneOf": [kind.model_json_schema() for kind in SEGMENTERS.values()]}
    del schema["$defs"]["OrdinalFit"]["properties"]["covariance"]
    schema["properties"]["default_size"]["default"] = "native"
    schema["required"] = ["format", *schema["required"]]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


if __name__ == "__main__":
    SCHEMA_FILE.write_text(json.dumps(model_schema(), indent=2) + "\n", encoding="utf-8")
