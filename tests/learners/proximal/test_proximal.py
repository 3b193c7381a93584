"""FTRL-Proximal against Vowpal Wabbit, reference cases, and a slow, obvious version."""

import subprocess
import sys
from collections import defaultdict

import numpy as np
import pytest
from helpers import PLAIN, progressive, vw_file, write
from scipy.special import softmax
from shared_material import golden, shared_data

import ftrl


def vowpal_wabbit(path, *options):
    pytest.importorskip("vowpalwabbit")
    command = [sys.executable, "-m", "vowpalwabbit", "--quiet", "--ftrl", "-b", "26", "-d", path]
    command += ["--loss_function", "logistic", "--link", "logistic", "-p", "/dev/stdout", *options]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return [float(line.split()[0]) for line in lines]


@pytest.mark.parametrize("cross", [[], ["u:i"], ["u:u"]])
def test_progressive_predictions_match_vowpal_wabbit(tmp_path, cross):
    rng, lines = np.random.default_rng(0), []
    for row in range(2000):
        users = " ".join(
            f"u{i}:{rng.normal():.3f}" for i in np.sort(rng.choice(12, 3, replace=False))
        )
        items = " ".join(f"a_long_item_{i}" for i in rng.choice(30, 2, replace=False))
        head = rng.choice(["1", "-1", "1 2.5", "-1 0.5 0.3", ""])
        lines.append(f"{head} 'r{row} |u {users} |i:0.5 {items} | {rng.integers(9)} c:v{row % 3}")
    path = vw_file(tmp_path, " ; ".join(lines))
    ours = progressive(path, tmp_path, alpha=0.3, beta=0.7, l1=0.2, l2=0.5, cross=cross)
    rates = ["--ftrl_alpha", "0.3", "--ftrl_beta", "0.7", "--l1", "0.2", "--l2", "0.5"]
    theirs = vowpal_wabbit(path, *rates, *(f"-q{pair.replace(':', '')}" for pair in cross))
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-4)


def test_real_text_matches_vowpal_wabbit(tmp_path):
    path = shared_data("vw/train-sets/rcv1_small.dat")
    theirs = vowpal_wabbit(path, "--ftrl_alpha", "0.5", "--ftrl_beta", "1")
    np.testing.assert_allclose(progressive(path, tmp_path, **PLAIN), theirs, rtol=0, atol=1e-4)


@pytest.mark.parametrize(("given", "expected"), golden("prox"))
def test_reference_weights(given, expected):
    rates = {name: given[name] for name in ("alpha", "beta", "l1", "l2")}
    model = ftrl.Model(ftrl.Proximal(**rates), given["loss"], intercept=False)
    A, y, omega = (np.array(given[name]) for name in ("A", "y", "omega"))
    for t, x in enumerate(expected["x"][1:]):
        model.learn(A[t : t + 1], y[t : t + 1], omega[t : t + 1])
        weights = [model.weights().get(str(j), 0.0) for j in range(len(x))]
        np.testing.assert_allclose(weights, x, rtol=1e-9, atol=1e-9)


SLOPES = {
    "squared": lambda s, y: s - y,
    "huber": lambda s, y: np.clip(s - y, -0.5, 0.5),
    "quantile": lambda s, y: np.where(s > y, 0.1, np.where(s < y, -0.9, 0)),
    "poisson": lambda s, y: np.exp(s) - y,
    "hinge": lambda s, y: -(2 * y - 1) * ((2 * y - 1) * s < 1),
    "softmax": lambda s, y: softmax(s) - np.eye(3)[y],
}


@pytest.mark.parametrize("loss", SLOPES)
def test_each_loss_follows_the_published_algorithm(loss):
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(150, 11)), rng.integers(0, 2 if loss == "hinge" else 3, 150)
    z, n = defaultdict(float), defaultdict(float)

    def weight(j):
        size = np.maximum(np.abs(z[j]) - 0.3, 0)
        return -np.sign(z[j]) * size / ((1 + np.sqrt(n[j])) / 0.2 + 1) + np.zeros(
            3 if loss == "softmax" else 1
        )

    for row, label in zip(X, y, strict=True):
        w = [weight(j) for j in range(11)]
        slope = SLOPES[loss](row @ w, label)
        for j, g in enumerate(np.outer(row, slope)):
            z[j] = z[j] + g - (np.sqrt(n[j] + g * g) - np.sqrt(n[j])) / 0.2 * w[j]
            n[j] = n[j] + g * g
    own = {"quantile": {"quantile": 0.9}, "huber": {"delta": 0.5}}.get(loss, {})
    found = ftrl.train(X, y, alpha=0.2, l1=0.3, loss=loss, intercept=False, **own).weights()
    for j in range(11):
        np.testing.assert_allclose(found.get(str(j), 0.0), weight(j), atol=1e-12)


def p_a(model, folder):
    return model.predict(vw_file(folder, "| a", "a.vw"))[0]


@pytest.mark.parametrize(("weight", "expected"), [(0, 0.5), (1, 0.582570), (2, 0.622459)])
def test_row_weights(tmp_path, weight, expected):
    model = ftrl.Model(**PLAIN)
    model.learn(vw_file(tmp_path, f"1 {weight} | a"))
    assert p_a(model, tmp_path) == pytest.approx(expected, abs=1e-6)


def test_a_huge_value_does_not_poison_the_state(tmp_path):
    model = ftrl.train(vw_file(tmp_path, "1 | a:1e20"), **PLAIN)
    assert p_a(model, tmp_path) == pytest.approx(0.660756, abs=1e-6)


@pytest.mark.parametrize("loss", ["logistic", "squared", "poisson"])
@pytest.mark.parametrize("rates", [PLAIN, {"alpha": 1e12, "beta": 0, "l2": 0}])
def test_the_largest_and_smallest_inputs_leave_the_state_finite(tmp_path, loss, rates):
    rng, sizes = np.random.default_rng(0), [1e30, -1e30, 1e-170, 1e-290, 1]
    label = 1 if loss == "logistic" else 1e30
    lines = [
        f"{label * (i % 2)} {abs(w)} |a x:{x} |b y:{y}"
        for i, (w, x, y) in enumerate(rng.choice(sizes, (300, 3)))
    ]
    model = ftrl.train(vw_file(tmp_path, " ; ".join(lines)), loss=loss, cross="a:b", **rates)
    assert np.isfinite(model.core.state.state).all()
    assert np.isfinite([model.summary.loss, *model.predict(tmp_path / "rows.vw")]).all()


@pytest.mark.parametrize(
    "row", ["1 | a:1e200", "1 | a:inf", "1 | a:NaN", "1 -2 | a", "1 | t:12:30 b", "nan | a"]
)
def test_a_bad_row_is_refused_by_line_with_the_state_untouched(tmp_path, row):
    model = ftrl.train(vw_file(tmp_path, "1 | a"), **PLAIN)
    with pytest.raises(ftrl.FtrlError, match=r"rows\.vw, line 2"):
        model.learn(vw_file(tmp_path, f"1 | a new ; {row}"))
    assert p_a(model, tmp_path) == pytest.approx(0.582570, abs=1e-6)
    assert (model.rows, len(model.core.vocabulary)) == (1, 2)


@pytest.mark.parametrize(
    "setting",
    [{"alpha": 0}, {"beta": -1}, {"l1": np.nan}, {"l2": np.inf}, {"passes": 0}, {"alpah": 1}],
)
def test_a_bad_setting_is_refused_before_data_is_read(setting):
    with pytest.raises(ftrl.FtrlError, match=next(iter(setting))):
        ftrl.train("no such file.csv", **setting)


def test_resuming_gives_the_known_predictions(tmp_path):
    first = vw_file(tmp_path, "1 | a b ; -1 | a c ; 1 | b")
    ftrl.train(first, alpha=0.1, beta=2, l1=0.1, l2=1, output=tmp_path / "m")
    found = progressive(
        vw_file(tmp_path, "-1 | c ; 1 | a b ; 1 | b"), tmp_path, resume=tmp_path / "m"
    )
    np.testing.assert_allclose(found, [0.499639, 0.508268, 0.515778], atol=1e-6)


def test_a_warm_start_is_kept(tmp_path):
    model = ftrl.Model(**PLAIN)
    model.warm_start({"a": 1.0}, intercept=1.0)
    assert p_a(model, tmp_path) == pytest.approx(0.880797, abs=1e-6)
    model.learn(vw_file(tmp_path, "1 | a"))
    assert p_a(model, tmp_path) == pytest.approx(0.891534, abs=1e-6)


def test_l1_leaves_an_exact_zero(tmp_path):
    rows = vw_file(tmp_path, "1 | a ; 1 | a ; 1 | a ; 0 | a ; 0 | a")
    assert ftrl.train(rows, intercept=False, **PLAIN | {"l1": 0.8}).weights() == {}


def test_l2_counts_once(tmp_path):
    model = ftrl.Model(intercept=False, **PLAIN | {"l2": 1})
    for expected in (0.125, 0.232255):
        model.learn(vw_file(tmp_path, "1 | a"))
        assert model.weights() == {"a": pytest.approx(expected, abs=1e-6)}


def test_a_repeated_feature_is_summed(tmp_path):
    repeated = ftrl.train(
        vw_file(tmp_path, "1 |n a b a |m c |n a:0.5 ; 0 |n a"), cross="n:m", **PLAIN
    )
    summed = ftrl.train(vw_file(tmp_path, "1 |n a:2.5 b |m c ; 0 |n a"), cross="m:n", **PLAIN)
    assert repeated.weights() == pytest.approx(summed.weights())
    assert "m=c × n=a" in summed.weights()


@pytest.mark.parametrize("between", ["", " ", "\r"])
def test_a_blank_line_is_no_row(tmp_path, between):
    assert (
        len(progressive(write(tmp_path / "t.vw", f"1 | a\n{between}\n1 | a"), tmp_path, **PLAIN))
        == 2
    )


@pytest.mark.parametrize("learner", ["proximal", "adaptive"])
@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("adult/adult-train.csv", "last"),
        ("adult/adult-test.csv", "last"),
        ("amazon_access/train.csv", "ACTION"),
        ("airline_delay/flight_delays_train.csv", "target"),
        ("avazu/avazu_1w.txt", "click"),
        ("bank_marketing/bank-additional-full.csv", "y"),
        ("bank_marketing/bank-full.csv", "y"),
        ("credit_default/UCI_Credit_Card.csv", "Y"),
        ("criteo/train_sample_4K.csv", "Label"),
        ("elec2/elec.csv", "class"),
        ("insurance_fraud/fraud_oracle.csv", "FraudFound_P"),
        ("talkingdata/train_sample.csv", "is_attributed"),
        ("telco_churn/Telco-Customer-Churn.csv", "Churn"),
        ("weather_noaa/weather.csv", "target"),
    ],
)
def test_every_raw_table_beats_the_constant(name, label, learner):
    leaks = {"bank": ["duration"], "talk": ["attributed_time"]}.get(name[:4], [])
    summary = ftrl.train(shared_data(name), label=label, ignore=leaks, learner=learner).summary
    assert summary.loss_name == "logistic"
    assert summary.loss < 0.97 * summary.baseline_loss
