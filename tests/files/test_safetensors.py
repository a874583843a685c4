import json

import numpy as np
import pytest
from safetensors.numpy import save_file

import fxsvd
from fxsvd.cli import main

WEIGHT = np.array([[1.5, -2, 2.0**-20], [3, 0, 255]], np.float32)


@pytest.fixture
def model(tmp_path):
    tensors = {"full": WEIGHT, "half": WEIGHT.astype(np.float16), "bias": WEIGHT[0].copy()}
    save_file(tensors, path := tmp_path / "model.safetensors")
    return path


@pytest.mark.parametrize("name", ["full", "half"])
def test_a_tensor_is_read_exactly(model, name):
    assert (fxsvd.read_matrix(model, tensor=name) == WEIGHT).all()


def test_bfloat16_is_read_exactly(tmp_path):
    header = {
        "first": {"dtype": "U8", "shape": [2], "data_offsets": [0, 2]},
        "w": {"dtype": "BF16", "shape": [2, 3], "data_offsets": [2, 14]},
    }
    text, halves = json.dumps(header).encode(), (WEIGHT.view(np.uint32) >> 16).astype("<u2")
    path = tmp_path / "weights"
    path.write_bytes(len(text).to_bytes(8, "little") + text + b"ab" + halves.tobytes())
    assert (fxsvd.read_matrix(path, format="safetensors", tensor="w") == WEIGHT).all()


@pytest.mark.parametrize("name", [None, "bias", "absent"])
def test_the_matrices_are_listed(model, name, capsys):
    with pytest.raises(SystemExit) as ended:
        main(["svd", str(model), *(["--tensor", name] if name else [])])
    error, *listed = capsys.readouterr().err.splitlines()
    assert ended.value.code == 2 and "pass --tensor" in error
    assert listed == ['note: "full" is 2x3, F32', 'note: "half" is 2x3, F16']


def test_a_cut_file_and_a_stray_option_are_refused(model, tmp_path):
    model.write_bytes(model.read_bytes()[:-1])
    with pytest.raises(fxsvd.FxFormatError, match="damaged or cut short"):
        fxsvd.read_matrix(model, tensor="full")
    (table := tmp_path / "table.csv").write_text("1.5,2.5\n3.5,4.5\n")
    with pytest.raises(fxsvd.FxValueError, match="--tensor does not apply"):
        fxsvd.read_matrix(table, tensor="full")


def test_the_command_gives_the_functions_bits(model, tmp_path):
    with pytest.raises(SystemExit) as ended:
        main(["svd", str(model), "--tensor", "full", "-o", str(tmp_path / "out.fx")])
    assert ended.value.code == 0 and fxsvd.load(tmp_path / "out.fx") == fxsvd.svd(WEIGHT)
