"""Prints, as JSON, the steps and values that TensorBoard finds in a folder."""

import json
import sys

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator


def curves(folder: str) -> dict[str, dict[str, list[float]]]:
    events = EventAccumulator(folder).Reload()
    return {
        tag: {
            "steps": [point.step for point in events.Scalars(tag)],
            "values": [point.value for point in events.Scalars(tag)],
        }
        for tag in events.Tags()["scalars"]
    }


if __name__ == "__main__":
    print(json.dumps(curves(sys.argv[1])))
