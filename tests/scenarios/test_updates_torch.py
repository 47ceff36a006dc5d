"""Files that come from PyTorch, in the types that NumPy lacks."""

import pytest
import torch
from safetensors.torch import save_file
from updates import assert_same, read, refusal


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float8_e4m3fn, torch.float8_e5m2])
def test_every_finite_value(dtype, tmp_path):
    bits = torch.arange(1 << 8 * dtype.itemsize).to(torch.int16 if dtype.itemsize == 2 else torch.uint8)
    finite = bits.view(dtype).float().isfinite()
    save_file({"w": bits[finite].view(dtype)}, tmp_path / "a")
    assert_same(read(tmp_path / "a").steps[0], {"w": bits[finite].view(dtype).float().numpy()})
    save_file({"w": bits[~finite][:1].view(dtype)}, tmp_path / "b")
    assert "is NaN or infinite" in refusal(tmp_path / "b")


def test_a_state_dictionary(tmp_path):
    state = torch.nn.Sequential(torch.nn.Conv2d(2, 3, 3), torch.nn.BatchNorm2d(3)).state_dict()
    save_file(state, tmp_path / "a.safetensors")
    got = read(tmp_path / "a.safetensors")
    assert got.about == '1 update, without "1.num_batches_tracked" (I64)'
    assert_same(got.steps[0], {name: x.numpy() for name, x in state.items() if x.is_floating_point()})
    torch.save(state, tmp_path / "a.pt")
    assert "use safetensors.torch.save_file" in refusal(tmp_path / "a.pt")
