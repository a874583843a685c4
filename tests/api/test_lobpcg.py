import numpy as np
import pytest
import scipy.sparse as sp

import fxsvd

E = 2.0**-32


def path(n):
    return sp.diags_array([-1.0, 2, -1], offsets=[-1, 0, 1], shape=(n, n)).tocsr()


def path_values(n):
    return 2 - 2 * np.cos(np.arange(1, n + 1) * np.pi / (n + 1))


def check(a, result, values, norm):
    w, v = map(np.asarray, result)
    rounding = a.shape[0] ** 0.5 * E
    assert result.converged
    assert np.abs(w - np.sort(values)[: len(w)]).max() <= E + 2**-46 * norm
    worst = np.linalg.norm(a @ v - v * w, axis=0).max()
    assert worst <= E + (8 * E + rounding) * norm
    assert abs(worst - float(result.residual)) <= 1.01 * E + 2**-46 * norm
    assert np.abs(v.T @ v - np.eye(len(w))).max() <= 4 * E + rounding
    assert (v[np.abs(v).argmax(axis=0), np.arange(len(w))] > 0).all()


@pytest.mark.parametrize(("n", "k"), [(50, 4), (7, 4), (50, 13), (50, 50), (1, 1)])
@pytest.mark.parametrize("form", [lambda a: a, lambda a: 1 * fxsvd.operator(a)])
def test_the_path(n, k, form):
    a = path(n) if n > 1 else sp.csr_array([[2.0]])
    check(a, fxsvd.lobpcg(form(a), k), path_values(n), 4)


@pytest.mark.parametrize("side", [8, 100])
def test_the_grid(side):
    a, line = sp.kronsum(path(side), path(side)), path_values(side)
    check(a, fxsvd.lobpcg(a, 6), np.add.outer(line, line).ravel(), 8)


def test_no_copy_of_a_repeated_value_is_lost():
    for n in (12, 120):
        cycle = 2 * np.eye(n) - np.roll(np.eye(n), 1, 0) - np.roll(np.eye(n), -1, 0)
        check(cycle, fxsvd.lobpcg(cycle, 5), 2 - 2 * np.cos(2 * np.pi * np.arange(n) / n), 4)


@pytest.mark.parametrize("value", [0, 3])
def test_a_multiple_of_the_identity(value):
    check(value * np.eye(40), fxsvd.lobpcg(value * np.eye(40), 3), [value] * 40, value)


def test_dense_sparse_and_both_back_ends_agree(on_both):
    native, reference = on_both(lambda: fxsvd.lobpcg(path(30), 2).digest())
    assert native == reference == fxsvd.lobpcg(path(30).toarray(), 2).digest()


def test_a_diagonal_preconditioner_cuts_the_iterations(on_grid):
    a = on_grid(np.diag(np.geomspace(1, 1e5, 100)) + 0.1 * path(100))
    inverse, values = 1 / a.diagonal(), np.linalg.eigvalsh(a)
    plain = fxsvd.lobpcg(a, 3)
    check(a, plain, values, 1e5)
    for precond in ("jacobi", inverse, fxsvd.diagonal(inverse), np.diag(inverse)):
        result = fxsvd.lobpcg(a, 3, precond=precond)
        check(a, result, values, 1e5)
        assert 3 * result.iterations < plain.iterations


def test_an_unreachable_tolerance_ends_and_says_what_it_reached():
    a = path(30).toarray()
    a[0, 0] = a[-1, -1] = 1
    with pytest.raises(fxsvd.ConvergenceError, match="residual") as caught:
        fxsvd.lobpcg(a, 3, tol=0)
    result = caught.value.result
    assert np.abs(result.values.to_float() - (2 - 2 * np.cos(np.arange(3) * np.pi / 30))).max() <= E
    assert 0 < result.residual < 1e-8 and result.iterations < 50


def test_a_loose_tolerance_stops_sooner_and_a_bound_warns():
    tight, loose = fxsvd.lobpcg(path(300), 2), fxsvd.lobpcg(path(300), 2, tol=1e-4)
    assert loose.residual <= 1e-4 and loose.iterations < tight.iterations
    with pytest.warns(fxsvd.ConvergenceWarning):
        assert fxsvd.lobpcg(path(300), 2, 3).converged is False


def test_the_spectral_gap_of_a_collaboration_graph(cases):
    once = cases.read_graph("ca-GrQc.txt")
    links = ((once + once.T) > 0).astype(float)
    weights = sp.diags_array(links.sum(axis=1) ** -0.5)
    laplacian = sp.csr_array(sp.eye_array(links.shape[0]) - weights @ links @ weights)
    laplacian.data = fxsvd.asarray(laplacian.data).to_float()
    values = sp.linalg.eigsh(laplacian, 4, sigma=-0.01)[0]
    check(laplacian, fxsvd.lobpcg(laplacian, 2), values, 2)


@pytest.mark.parametrize("form", [np.array, sp.csr_array, lambda a: 2 * fxsvd.operator(a)])
def test_asymmetry_is_refused_with_its_worst_pair(form):
    a = path(20).toarray()
    a[3, 9] = 0.5
    with pytest.raises(fxsvd.FxValueError, match=r"not symmetric.*\[3, 9\]"):
        fxsvd.lobpcg(form(a), 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tol": -1}, "tol"),
        ({"precond": "ilu"}, "precond"),
        ({"precond": np.ones(3)}, "precond has shape"),
        ({"precond": np.zeros(20)}, "entry 0 of precond"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(fxsvd.FxValueError, match=message):
        fxsvd.lobpcg(path(20), 2, **options)


def test_a_repeated_value_wider_than_the_block_converges_past_the_whole_space_limit():
    d = np.r_[0.25 - 2.0**-14, np.full(1500, 0.25), np.linspace(0.5, 1, 600)]
    assert fxsvd.lobpcg(fxsvd.diagonal(d), 3, 100).values.tolist() == d[:3].tolist()
