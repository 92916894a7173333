"""DYAN's systems, dictionary, solver, layers and optimiser, against slow versions and invariants."""

import copy
import math

import numpy as np
import pytest
import torch
from scipy.integrate import solve_ivp
from sklearn.linear_model import Lasso

from tsllm_nb import carleman, fista, lorenz
from tsllm_nb.core.checks import check_cases
from tsllm_nb.dyan import coding
from tsllm_nb.dyan.autoencoder import (
    DYAN,
    SOAP,
    DYANSettings,
    LinearDynamics,
    autoencoder_losses,
    build_autoencoder,
)
from tsllm_nb.dyan.forecaster import anchor_poles
from tsllm_nb.dyan.poles import Poles, dictionary, pole_energy, pole_table, time_unit

FORMS = {"factored": (6, 5), "gram": (30, 2)}  # steps and poles


def noise(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


def problem(form, seed=0):
    steps, poles = FORMS[form]
    angle = torch.linspace(0.3, 1.3, poles, dtype=torch.float64)
    return dictionary(-0.05 * angle, angle, steps, steps), noise(3, steps, 2, seed=seed)


@pytest.mark.parametrize("dt", [0.01, 0.05])
def test_lorenz_follows_scipy_at_any_sampling_rate(dt):
    def rule(_, state):
        x, y, z = state
        return [9 * (y - x), x * (30 - z) - y, x * y - 2 * z]

    for path in lorenz(3, seed=1, steps=round(2 / dt), dt=dt, sigma=9, rho=30, beta=2):
        times = dt * np.arange(path.shape[1])
        exact = solve_ivp(rule, (0, 2), path[:, 0], "DOP853", times, rtol=1e-11, atol=1e-11).y
        np.testing.assert_allclose(path, exact, atol=1e-2)


def test_carleman_follows_its_closed_form():
    t, (x1, x2) = 0.02 * np.arange(550), carleman(start=[3, -1])[0]
    np.testing.assert_allclose(x1, 3 * np.exp(-0.2 * t), atol=1e-9)
    np.testing.assert_allclose(x2, 18 * np.exp(-0.4 * t) - 19 * np.exp(-0.8 * t), atol=1e-9)


@pytest.mark.parametrize("system", [lorenz, carleman])
def test_a_trajectory_depends_on_its_seed_alone(system):
    np.testing.assert_array_equal(system(5, seed=3, steps=20)[:2], system(2, seed=3, steps=20))
    assert not np.allclose(system(2, seed=3, steps=20), system(2, seed=4, steps=20))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"cases": 0}, "cases=0"),
        ({"steps": 2.5}, "steps=2.5"),
        ({"dt": -1}, "dt=-1"),
        ({"start": [1, 2]}, "start has shape"),
        ({"start": [1e9, 1e9, 1e9], "steps": 20}, "not finite"),
        ({"cases": 10**9}, "Ask for fewer"),
    ],
)
def test_bad_systems_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        lorenz(**arguments)


@pytest.mark.parametrize("max_radius", [0.9, 1.0, 1.2])
def test_poles_stay_in_range_and_atoms_finite(max_radius):
    poles = Poles(12, span=88, max_radius=max_radius)
    for parameter in poles.parameters():
        parameter.data = 20 * noise(12).float()
    assert (poles.log_radius <= math.log(max_radius) + 1e-7).all()
    assert ((poles.angle >= 0) & (poles.angle <= math.pi / 2 + 1e-6)).all()
    assert poles(1, 5000).isfinite().all()
    torch.testing.assert_close(poles(16, 5000)[:88], poles(16, 88))


def test_poles_are_anchored_on_waves_in_either_quadrant_and_stay_there():
    t, autoencoder = torch.arange(200.0), build_autoencoder(DYANSettings(), 1, 16, 8, linear=False)
    anchor_poles(autoencoder, check_cases(((0.4 * t).sin() + (2.5 * t).sin() + noise(40, 1, 200)).numpy()))
    poles = autoencoder.dynamics.poles
    optimiser = torch.optim.AdamW(poles.parameters(), 0.1, weight_decay=0.5)
    autoencoder(noise(4, 1, 16).float(), 24).square().sum().backward()
    optimiser.step()
    table = pole_table(poles, np.ones(17))
    np.testing.assert_allclose(np.sort(table.angle[table.measured]), [0.4, 2.5], atol=1e-3)
    assert (table.angle[1:][poles.live.numpy() > 0] > 1).sum() == 1


def test_noise_anchors_nothing_and_leaves_only_slow_atoms():
    autoencoder = build_autoencoder(DYANSettings(), 1, 16, 8, linear=False)
    anchor_poles(autoencoder, check_cases(noise(20, 1, 100).numpy()))
    poles = autoencoder.dynamics.poles
    assert not poles.fixed.any()
    assert poles(16, 16).any(dim=0).sum() == 1 + 2 * (poles.angle <= math.pi / 4).sum()


def test_a_relative_penalty_cannot_be_outgrown():
    layer, latents = DYAN(4, 20, penalty=0.1, warm_start=False, relative=True).double(), noise(3, 12, 2)
    small, large = (layer.code(size * latents, 20)[2] for size in (1, 1000))
    torch.testing.assert_close(large, 1000 * small)
    assert (large == 0).any()


@pytest.mark.parametrize("gap", [0, 1e-6, 1e-4, 1e-2, 0.9])
def test_the_largest_eigenvalue_needs_no_gap_below_it(gap):
    axes = torch.linalg.qr(noise(3, 20, 20)).Q
    sizes = 7 * torch.tensor([1, 1 - gap, 1 - gap, *[1e-12] * 17], dtype=torch.float64)
    largest = coding.largest_eigenvalue((axes * sizes @ axes.mT).float())
    torch.testing.assert_close(largest, torch.full((3, 1, 1), 7.0), rtol=1e-4, atol=0)


def test_fista_calls_no_eigensolver(monkeypatch):
    for name in ("eigvalsh", "eigh", "svdvals"):
        monkeypatch.delattr(torch.linalg, name)
    assert fista(*problem("gram"), 0.1).any()


def test_energy_is_each_waves_sum_of_squares():
    atoms, codes = problem("gram")[0], noise(2, 9, 3)
    columns = [[0], [1, 3], [2, 4], [5, 7], [6, 8]]
    slow = torch.stack([(atoms[:, c] @ codes[:, c]).square().sum(dim=(1, 2)) for c in columns], dim=1)
    torch.testing.assert_close(pole_energy(atoms, codes), slow)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("warm_start", [True, False])
def test_fista_converges_to_the_lasso(form, warm_start):
    atoms, signals = problem(form)
    lasso = Lasso(alpha=0.3 / len(atoms), fit_intercept=False, tol=1e-13, max_iter=10**6)
    expected = np.stack([lasso.fit(atoms.numpy(), signal.numpy()).coef_.T for signal in signals])
    np.testing.assert_allclose(fista(atoms, signals, 0.3, 3000, warm_start=warm_start), expected, atol=1e-5)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("warm_start", [True, False])
def test_fista_passes_gradcheck(form, warm_start):
    inputs = [part.requires_grad_() for part in problem(form)]
    assert torch.autograd.gradcheck(
        lambda *pair: fista(*pair, 0.1, 6, warm_start=warm_start), inputs, fast_mode=True
    )


@pytest.mark.parametrize("form", FORMS)
def test_a_code_depends_on_its_own_signal_and_dictionary(form, monkeypatch):
    atoms = problem(form)[0]
    signals, scales = noise(40, len(atoms), 5), torch.linspace(0.5, 2, 40, dtype=torch.float64)
    alone = torch.cat([fista(atoms, signal[None], 0.1, 7) for signal in signals])
    monkeypatch.setattr(coding, "CHUNK", 1)
    torch.testing.assert_close(fista(atoms, signals, 0.1, 7), alone)
    each = fista(scales[:, None, None] * atoms, signals, 0.1, 7)
    torch.testing.assert_close(each[-1:], fista(2 * atoms, signals[-1:], 0.1, 7))


@pytest.mark.parametrize("iterations", [1, 5])
def test_last_iteration_gradients_change_no_value(iterations):
    atoms, signals = (part.requires_grad_() for part in problem("gram"))
    last = fista(atoms, signals, 0.1, iterations, unroll=False)
    torch.testing.assert_close(last, fista(atoms, signals, 0.1, iterations))
    assert all(gradient.any() for gradient in torch.autograd.grad(last.sum(), [atoms, signals]))


def test_fista_at_the_edges():
    atoms, signals = problem("factored")
    assert not fista(0 * atoms, signals, 0.1).any()
    assert fista(atoms, signals[:0], 0.1).shape == (0, 21, 2)
    torch.testing.assert_close(atoms @ fista(atoms.numpy(), signals.numpy(), 0, 300), signals)
    with torch.autocast("cpu", torch.bfloat16):
        under_autocast = fista(atoms.float(), signals.float(), 0.1)
    assert torch.equal(under_autocast, fista(atoms.float(), signals.float(), 0.1))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"signals": torch.ones(3, 2, 6)}, "do not fit"),
        ({"signals": torch.ones(6)}, "do not fit"),
        ({"penalty": -1}, "penalty=-1"),
        ({"penalty": math.nan}, "penalty=nan"),
        ({"iterations": 0}, "iterations=0"),
    ],
)
def test_bad_problems_are_refused(change, message):
    with pytest.raises(ValueError, match=message):
        fista(**{"atoms": torch.ones(6, 4), "signals": torch.ones(3, 6, 2), "penalty": 0.1} | change)


@pytest.mark.parametrize(
    "make", [lambda: DYAN(4, 20), lambda: DYAN(4, 20, relative=True), lambda: LinearDynamics(8, 3)]
)
def test_dynamics_ignore_what_lies_past_a_cases_end(make):
    torch.manual_seed(0)
    layer, latents, lengths = make().double(), noise(3, 20, 2), torch.tensor([1, 7, 20])
    together = layer(latents, 30, lengths)
    for index, length in enumerate(lengths):
        torch.testing.assert_close(together[index], layer(latents[index, None, :length], 30)[0])


def test_dyan_continues_a_wave_of_its_own_pole():
    layer = DYAN(3, 40, penalty=1e-3, iterations=500).double()
    wave = layer.poles(40, 80)[None, :, 2:3].detach()
    torch.testing.assert_close(layer(wave[:, :40], 80), wave, atol=2e-3, rtol=0)


def test_training_memory_is_linear_in_the_batch():
    autoencoder = build_autoencoder(DYANSettings(), 3, 16, 72, linear=False)

    def saved_values(batch):
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(lambda t: sizes.append(t.numel()) or t, lambda t: t):
            autoencoder(torch.ones(batch, 3, 16), 88)
        return sum(sizes)

    small, middle, large = map(saved_values, (8, 16, 64))
    assert large - middle == 6 * (middle - small)


def test_the_loss_skips_gaps_and_takes_each_windows_root():
    output, target = noise(2, 4, 2, 10)
    observed, future = noise(4, 2, 10, seed=1) > -0.8, torch.arange(10) >= 6
    slow = [
        sum(weight * (o - t)[seen & part].square().mean() for weight, part in ((1, ~future), (3, future)))
        for o, t, seen in zip(output, target, observed, strict=True)
    ]
    total = sum(autoencoder_losses(output, target.where(observed, 1e6), observed, future, 3).values())
    assert total.item() == pytest.approx(torch.stack(slow).sqrt().mean().item(), rel=0.01)


def descend(optimiser, weight, gradients):
    for gradient in gradients:
        weight.grad = gradient.clone()
        optimiser.step()
    return weight


@pytest.mark.parametrize("shape", [(5,), (400, 400)])
def test_soap_without_axes_is_adamw(shape):
    gradients, ours, theirs = noise(5, *shape) + 5, noise(*shape, seed=1), noise(*shape, seed=1)
    adamw = torch.optim.AdamW([theirs], 0.1, betas=(0.95, 0.99), weight_decay=0.1)
    torch.testing.assert_close(
        descend(SOAP([ours], 0.1, 0.1), ours, gradients), descend(adamw, theirs, gradients)
    )


def test_soap_turns_with_the_problem():
    gradients, turn = noise(20, 4, 4), torch.linalg.qr(noise(4, 4, seed=1)).Q
    plain, turned = torch.zeros(2, 4, 4, dtype=torch.float64)
    descend(SOAP([plain], 0.1), plain, gradients)
    descend(SOAP([turned], 0.1), turned, turn @ gradients)
    torch.testing.assert_close(turn @ plain, turned, atol=1e-4, rtol=0)


def test_soap_resumes_from_its_state():
    gradients, weight = noise(50, 3, 4), noise(3, 4, seed=1)
    optimiser = SOAP([weight], 0.1)
    twin = descend(optimiser, weight, gradients[:10]).clone()
    resumed = SOAP([twin], 0.1)
    resumed.load_state_dict(copy.deepcopy(optimiser.state_dict()))
    assert torch.equal(descend(optimiser, weight, gradients[10:]), descend(resumed, twin, gradients[10:]))


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (None, (1, "steps")),
        ("100ms", (0.1, "seconds")),
        ("90min", (90, "minutes")),
        ("h", (1, "hours")),
        ("B", (1, "business days")),
        ("W-TUE", (1, "weeks")),
        ("ME", (1, "months")),
        ("YS", (1, "years")),
        (0.02, (0.02, "time units")),
    ],
)
def test_time_units(step, expected):
    assert time_unit(step) == expected


def test_a_stride_lengthens_periods_and_half_lives():
    poles, energy = Poles(3, span=30), np.arange(7.0)
    plain, strided = pole_table(poles, energy), pole_table(poles, energy, stride=5)
    np.testing.assert_allclose(strided[["period", "half_life"]], 5 * plain[["period", "half_life"]])
    assert plain.index.tolist() == [6, 5, 4, 3, 2, 1, 0]
