"""Asks a server for a model's outputs with Triton's own client, as JSON and as binary tensors, and prints what it got."""

import json
import sys
from typing import Any

import numpy as np
from tritonclient import http
from tritonclient.utils import InferenceServerException


def main(address: str, model: str, token: str) -> dict[str, Any]:
    client, headers = http.InferenceServerClient(address), {"Authorization": f"Bearer {token}"}
    ready = client.is_server_live() and client.is_server_ready() and client.is_model_ready(model, headers=headers)
    metadata = client.get_model_metadata(model, headers=headers)
    (described,), output = metadata["inputs"], metadata["outputs"][0]["name"]

    def infer(shape: list[int], binary: bool) -> Any:
        given = http.InferInput(described["name"], shape, described["datatype"])
        given.set_data_from_numpy(np.arange(np.prod(shape), dtype=np.float32).reshape(shape), binary_data=binary)
        asked = None if binary else [http.InferRequestedOutput(output, binary_data=False)]
        return client.infer(model, [given], outputs=asked, headers=headers).as_numpy(output).tolist()

    outputs = [infer([2, *described["shape"][1:]], binary) for binary in (False, True)]
    try:
        infer([1, 7], True)
        refusal = None
    except InferenceServerException as error:
        refusal = error.status()
    return {"ready": ready, "outputs": outputs, "refusal": refusal}


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
