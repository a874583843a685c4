"""Check a witness's elements against the data of `witness_relation`, as a circuit would."""

import hashlib

import numpy as np


def accepts(relation: dict, elements: list[int]) -> bool:
    p, base = relation["modulus"], relation["base"]
    if len(elements) != relation["size"] or not all(0 <= e < base for e in elements):
        return False
    limbs = {}  # For each value, a whole matrix for each limb.
    for v in relation["public"]:
        whole = limbs[v["name"]] = np.zeros((len(v["limbs"]), *v["shape"]), object)
        places = (slice(None), *(v["pattern"] or []))
        whole[places] = np.array(v["limbs"], object).reshape(whole[places].shape)
    for v in relation["hidden"]:
        stored = np.array(elements[v["start"] :][: v["size"]], object).reshape(v["limbs"], -1)
        if (stored[-1] >> v["top_bits"]).any():
            return False
        stored[-1] -= v["offset"]
        whole = limbs[v["name"]] = np.zeros((v["limbs"], *v["shape"]), object)
        kept = np.ones(v["shape"], bool) if v["form"] == "full" else np.tri(*v["shape"], dtype=bool)
        whole[:, kept] = stored
        if v["form"] == "symmetric":
            whole.mT[:, kept] = stored

    def at(point, name, transposed=False, dropped=0):
        value = sum(limb * point**i for i, limb in enumerate(limbs[name][dropped:])) % p
        return value.T if transposed else value

    count = 1 + max((limbs[step["result"]].shape[2] for step in relation["steps"]), default=0)
    message = bytes.fromhex(relation["seed"]) + np.array(elements, "<u2").tobytes()
    stream = hashlib.shake_256(message).digest(32 * count * relation["rounds"])
    drawn = [int.from_bytes(stream[i : i + 32], "little") % p for i in range(0, len(stream), 32)]
    for challenges in np.array(drawn, object).reshape(-1, count):
        for step in relation["steps"]:
            z = challenges[0] if step["carries"] else base
            shown = at(z, step["result"])
            if step["carries"]:
                shown += (base - z) * sum(c * z**d for d, c in enumerate(at(base, step["carries"])))
            r = challenges[1 : 1 + shown.shape[1]]
            rest = shown @ r
            for term in step["terms"]:
                x, y = at(z, **term["x"]), at(z, **term["y"])
                part = x @ (y @ r) if term["kind"] == "product" else (x * y) @ r
                part = part.sum() if term["kind"] == "dots" else part
                rest -= term["sign"] * z ** term["shift"] * part
            if (rest % p).any():
                return False
    return True
