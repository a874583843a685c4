"""A low-rank start for fine-tuning that has the same bits on every machine.

A layer's weight W is split into up @ down, its leading singular triples, which are to be trained,
and a frozen rest. It needs torch, safetensors and huggingface_hub, and downloads a 90 MB model.
"""

import torch
from huggingface_hub import hf_hub_download
from safetensors import safe_open

import fxsvd

MODEL, RANK = "sentence-transformers/all-MiniLM-L6-v2", 8
TENSOR = "encoder.layer.0.attention.self.query.weight"

with safe_open(hf_hub_download(MODEL, "model.safetensors"), "pt") as file:
    weight = file.get_tensor(TENSOR)

result = fxsvd.svd(weight, RANK, profile="fx2")
up, down = result.embedding("u"), result.embedding("v").T
rest = fxsvd.asarray(weight) - up @ down

adapter = [torch.nn.Parameter(torch.tensor(x.to_float(), dtype=weight.dtype)) for x in (up, down)]
frozen = torch.tensor(rest.to_float(), dtype=weight.dtype)
torch.testing.assert_close(frozen + adapter[0] @ adapter[1], weight)

share = (fxsvd.norm(result.sigma) / fxsvd.norm(weight)) ** 2
print(f"{RANK} of {min(weight.shape)} directions hold {share:.1%} of the weight's square norm")
print(result.digest())
