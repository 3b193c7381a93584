import copy
import io

import numpy as np
import pytest
from gradient_cases import BATCHES, SETTINGS, core_weights, paper_weights, problem, solved
from numpy.testing import assert_allclose

from ftrl import FtrlError

torch = pytest.importorskip("torch")
from ftrl.adapters.torch import FTRL, decision, layer, optimizer  # noqa: E402

DEVICES = ["compiled", "cpu", *["cuda"] * torch.cuda.is_available()]


@pytest.fixture(params=DEVICES)
def device(request, monkeypatch):
    """Where tensors live; "cpu" runs the same operations as any other device."""
    if request.param == "compiled":
        return "cpu"
    for module in layer, optimizer:
        monkeypatch.setattr(module, "in_memory", lambda *_: False)
    return request.param


def tensors(arrays, device):
    return [torch.tensor(array, device=device, requires_grad=True) for array in arrays]


@pytest.mark.parametrize("batches", BATCHES, ids=str)
def test_the_decision_is_the_core_learners_and_passes_gradcheck(device, batches):
    arrays = problem(batches)
    inputs = tensors(arrays, device)
    assert_allclose(decision(*inputs).detach().cpu(), solved(arrays), atol=1e-12)
    checks = {"check_forward_ad": True, "check_batched_grad": True, "fast_mode": False}
    assert torch.autograd.gradcheck(decision, inputs, **checks)
    assert torch.autograd.gradgradcheck(decision, inputs, check_fwd_over_rev=True, fast_mode=True)


@pytest.mark.parametrize("dim", [1, 8, 9, 30])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_defaults_and_gradients_agree_with_autodiff_through_solve(device, dim, dtype):
    Q, b = (t.to(dtype) for t in tensors(problem(BATCHES[1], dim)[:2], device))
    expected, x = torch.linalg.solve(Q + torch.eye(dim, device=device), -b), decision(Q.mT, b)
    torch.testing.assert_close(x, expected)
    torch.testing.assert_close(*(torch.autograd.grad(v.sum(), b) for v in (x, expected)))


def test_function_transforms(device):
    inputs = Q, b, *rest = [t.detach() for t in tensors(problem(BATCHES[1]), device)]
    torch.testing.assert_close(torch.func.vmap(decision)(*inputs), decision(*inputs))

    def size(strength):
        return decision(Q[0], b[0], strength, rest[1][0]).square().sum()

    s, slope = rest[0][0], torch.func.grad(size)
    torch.testing.assert_close(torch.func.jacfwd(size)(s), slope(s))
    torch.testing.assert_close(
        torch.func.hessian(size)(s), (slope(s + 1e-5) - slope(s - 1e-5)) / 2e-5
    )


def test_bad_problems_are_refused(device):
    eye, b = torch.eye(2, device=device), torch.ones(2, device=device)
    for arguments, message in [
        ((-2 * eye, b), "positive definite"),
        ((eye, b, 0.0), "strength must be positive"),
        ((eye, b, 1.0, eye[:1]), "metric must have shape"),
        ((eye.expand(3, 2, 2), b.expand(4, 2)), "do not broadcast"),
    ]:
        with pytest.raises(FtrlError, match=message):
            decision(*arguments)


def step(opt, w, gradient):
    w.grad = torch.as_tensor(gradient).to(w)
    opt.step()


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_the_optimizer_follows_the_paper_step_for_step(device, settings):
    gradients, expected = paper_weights(**settings)
    w = torch.zeros(expected.shape[1], dtype=torch.float64, device=device, requires_grad=True)
    opt = FTRL([w], **settings)
    for gradient, weights in zip(gradients, expected, strict=True):
        step(opt, w, gradient)
        assert_allclose(w.detach().cpu(), weights, rtol=1e-10, atol=0)


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_the_optimizer_matches_the_core_learner_step_for_step(device, settings):
    (w,) = tensors([np.zeros(5)], device)
    opt = FTRL([w], **settings)
    for a, y, weights in core_weights(settings):
        opt.zero_grad()
        ((w @ w.new_tensor(a) - y) ** 2 / 2).backward()
        opt.step()
        assert_allclose(w.detach().cpu(), weights, rtol=1e-10, atol=0)


def test_initial_weights_are_kept(device):
    w = torch.tensor([1.0, 1.0, -1e-9], device=device, requires_grad=True)
    opt = FTRL([{"params": [w], "alpha": 0.5, "l2": 0}])
    torch.nn.functional.softplus(-w[:2].sum()).backward()
    opt.step()
    assert w[:2].sum().sigmoid().item() == pytest.approx(0.891534, abs=1e-6)
    before, opt.param_groups[0]["lr"], opt.param_groups[0]["l1"] = w.tolist(), 1e-3, 5.0
    step(opt, w, np.zeros(3))
    assert w.tolist() == before
    assert before[2] == pytest.approx(-1e-9, rel=1e-6, abs=0)


def test_sparse_gradients_act_like_dense_ones(device):
    torch.manual_seed(0)
    dense = torch.nn.Embedding(20, 3, device=device)
    sparse, start = copy.deepcopy(dense), dense.weight.detach().clone()
    sparse.sparse = True
    for table in dense, sparse:
        opt = FTRL(table.parameters(), l1=0.5)
        for rows in [1, 1, 4], [4, 7], [1]:
            opt.zero_grad()
            opt.step(
                lambda table=table, rows=rows: (
                    table(torch.tensor(rows, device=device)).sin().sum().backward()
                )
            )
    torch.testing.assert_close(sparse.weight, dense.weight)
    assert (sparse.weight != start).any(dim=1).nonzero().ravel().tolist() == [1, 4, 7]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_resuming_from_a_state_dict_is_exact(device, dtype):
    gradients, _ = paper_weights(**SETTINGS[0])
    ends = []
    for pause in None, 20:
        w = torch.full((gradients.shape[1],), 0.1, dtype=dtype, device=device, requires_grad=True)
        opt = FTRL([w], lr=0.3, l1=0.2)
        for number, gradient in enumerate(gradients):
            if number == pause:
                torch.save(opt.state_dict(), file := io.BytesIO())
                opt = FTRL([w])
                opt.load_state_dict(torch.load(io.BytesIO(file.getvalue())))
            step(opt, w, gradient)
        ends.append([w, *opt.state[w].values()])
    torch.testing.assert_close(*ends, rtol=0, atol=0)


@pytest.mark.parametrize("bad", [{"lr": 0}, {"l1": -1}, {"beta": np.nan}, {"lr": 1, "alpha": 1}])
def test_bad_settings_are_refused_in_any_group(bad):
    w = torch.zeros(1, requires_grad=True)
    for build in lambda: FTRL([w], **bad), lambda: FTRL([{"params": [w], **bad}]):
        with pytest.raises(FtrlError, match=list(bad)[-1]):
            build()


def test_the_distributed_checkpoint_helpers_resume_exactly():
    from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict

    def learn(net, opt):
        opt.zero_grad()
        net(torch.ones(2)).square().sum().backward()
        opt.step()

    net, fresh = torch.nn.Linear(2, 1), torch.nn.Linear(2, 1)
    opt, other = FTRL(net.parameters()), FTRL(fresh.parameters())
    learn(net, opt)
    weights, state = copy.deepcopy(get_state_dict(net, opt))
    assert get_state_dict(fresh, other)[1]["state"].keys() == state["state"].keys()
    set_state_dict(fresh, other, model_state_dict=weights, optim_state_dict=state)
    learn(net, opt), learn(fresh, other)
    assert torch.equal(net.weight, fresh.weight)


@pytest.mark.parametrize("edit", [{"weight_decay": 0.1}, {"maximize": True}, {"lr": -1.0}])
def test_what_a_group_cannot_use_is_refused_at_first_or_later(edit):
    w, (name,) = torch.ones(2, requires_grad=True), edit
    with pytest.raises(FtrlError, match=name):
        FTRL([{"params": [w], **edit}])
    opt = FTRL([{"params": [w], "name": "mine", "weight_decay": 0.0}])
    opt.param_groups[0].update(edit)
    with pytest.raises(FtrlError, match=name):
        opt.step()
