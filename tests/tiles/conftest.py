import numpy as np
import onnx
import pytest
from onnx import helper

from tests.slide_kit import scene, write_svs


@pytest.fixture
def slide(tmp_path):
    """`scene` at 8 µm: tissue over x 50 to 450 and y 50 to 350, its mass at 100 to 300 and 250."""
    return write_svs(tmp_path / "scene.svs", [scene()], 8)


@pytest.fixture
def colour_encoder(tmp_path):
    """It gives back its input, as a feature map: the embedding is a tile's mean colour."""
    shape = ["n", 3, "height", "width"]
    graph = helper.make_graph(
        [helper.make_node("Identity", ["tiles"], ["map"])],
        "colour",
        [helper.make_tensor_value_info("tiles", 1, shape)],
        [helper.make_tensor_value_info("map", 1, shape)],
    )
    path = tmp_path / "encoder" / "colour.onnx"
    path.parent.mkdir()
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=9), path)
    return path


@pytest.fixture
def mean_colours():
    return lambda coords, side: np.array(
        [scene()[y : y + side, x : x + side].mean(axis=(0, 1)) / 255 for x, y in coords]
    )
