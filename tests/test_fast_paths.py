"""Each fast path gives what its plain fallback gives, and a change in torch's private operators changes no result."""

import re
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import partial, reduce
from unittest import mock

import numpy as np
import pytest
import torch
from helpers import ROOT
from torch import nn

import faceuq
from faceuq._compute import inference, kernels, perceptron, products, shortlist, sorting, threads, trials, unstable
from faceuq._compute.fast_paths import VARIABLE, FastPath
from faceuq._compute.packed import LinearThenGelu
from faceuq._compute.precision import precision

CPU = torch.device("cpu")
SIZE = 16

HAS_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX")
NEED_ONEDNN = (FastPath.ONEDNN_PRODUCTS, FastPath.PACKED_LAYERS, FastPath.INTEGER_PRODUCTS)


def forget_trials():
    trials.passes.cache_clear()
    unstable._onednn_takes.cache_clear()


@pytest.fixture(autouse=True)
def fresh_start(monkeypatch):
    """Every path is on, and no verdict on an operator comes from another test or goes to one."""
    monkeypatch.delenv(VARIABLE, raising=False)
    forget_trials()
    yield
    forget_trials()


class Network(nn.Module):
    """Every kind of layer that is packed or folded."""

    def __init__(self):
        super().__init__()
        self.convolutions = nn.Sequential(
            nn.Conv2d(3, 8, 3, stride=2, padding=1, bias=False),
            nn.BatchNorm2d(8),
            nn.ReLU(),
            nn.Conv2d(8, 8, 3, padding=2, dilation=2, groups=4),
        )
        self.mixer = nn.Sequential(nn.Linear(8, 32), nn.GELU(), nn.Linear(32, 8, bias=False))
        for statistic in self.convolutions[1].running_mean, self.convolutions[1].running_var:
            statistic.uniform_(0.5, 2)

    def forward(self, images):
        maps = self.convolutions(images.permute(0, 3, 1, 2) / 32 - 4)
        return self.mixer(maps.permute(0, 2, 3, 1)).flatten(1)


@torch.no_grad()
def embed(fast=False, freeze=True):
    network = Network().eval()
    images = torch.randint(256, (5, SIZE, SIZE, 3))
    if freeze:
        network = inference.frozen(network, SIZE)
    with precision(CPU, fast):
        return [network(images[:2]), network(images)]


def multiply():
    left, right = torch.randn(2, 200, 200) / 4
    return [kernels.inner_products(left, other) for other in (right, right.T, right[::2])]


def score(rows, count):
    embeddings, std = torch.randn(2, rows, 64)
    pairs = torch.randint(rows, (count, 2))
    return [
        faceuq.score_pairs(embeddings, pairs),
        faceuq.score_pairs(embeddings.double(), pairs[pairs[:, 0].argsort()]),
        faceuq.score_uncertainty(embeddings, std, pairs),
    ]


score_dense = partial(score, rows=300, count=40_000)
score_scattered = partial(score, rows=5000, count=40_000)


def select():
    values = torch.randn(150_001, 2)
    results = []
    for share in (0, 0.3, 0.99):
        mask = torch.rand(len(values)) < share
        results += [kernels.select(values, mask), kernels.select(values[:, 0], mask), kernels.count(mask)]
    return results


def sort():
    return sorting.sort(torch.randn(2**20 + 1).round(decimals=3))


def sort_ends():
    values = torch.randn(200_000).round(decimals=3)
    return sorting.sort_end(values, 500)[:500], sorting.sort_end(values, 500, highest=True)[-500:]


def train_perceptron():
    network = perceptron.perceptron(300, 64, 0.5).eval()
    output = network(torch.randn(256, 300))
    return output, torch.autograd.grad(output.square().mean(), list(network.parameters()))


def describe_masks():
    """The random numbers differ, so this gives what must not: the values, and how often one mask or two keep a unit."""
    dropout = perceptron.perceptron(1, 1, 0.75)[0]
    first, second = (dropout(torch.ones(1000, 1000)) for _ in range(2))
    kept, kept_twice = (first > 0).float().mean(), (first * second > 0).float().mean()
    return first.unique(), kept.round(decimals=2), kept_twice.sqrt().round(decimals=2)


def first_pass():
    codes, scale = shortlist.encode(torch.randn(992, 64))
    coded = shortlist.Coded(codes, torch.full((62,), scale), 992)
    return shortlist.shortlist(coded, torch.randn(5, 64), 10), shortlist.shortlist(coded, torch.randn(1, 64), 10)


def map_slowly():
    def slow_product(first, second):
        time.sleep(0.002)
        return first * second

    return threads.in_threads(slow_product, torch.randn(12), range(12))


# For each path: a job that takes it, and the owner and the name of a function that only the fast path calls.
CASES = {
    FastPath.ONEDNN_PRODUCTS: (multiply, unstable, "linear"),
    FastPath.PACKED_LAYERS: (embed, unstable, "convolve"),
    FastPath.BATCH_NORM_FOLDING: (embed, inference, "fuse_conv_bn_eval"),
    FastPath.GELU_FOLDING: (embed, LinearThenGelu, "of"),
    FastPath.HUGE_PAGES: (score_dense, np, "empty"),
    FastPath.SELECT: (select, np, "count_nonzero"),
    FastPath.NUMPY_SORT: (sort, np, "sort"),
    FastPath.SORT_END: (sort_ends, sorting, "select"),
    FastPath.DENSE_PRODUCTS: (score_dense, products, "inner_products"),
    FastPath.SPARSE_PRODUCTS: (score_scattered, unstable, "sampled_products"),
    FastPath.PERCEPTRON_PRODUCT: (train_perceptron, perceptron, "inner_products"),
    FastPath.MASK_WINDOW: (describe_masks, torch, "randint"),
    FastPath.INTEGER_PRODUCTS: (first_pass, unstable, "code_multiplier"),
    FastPath.IN_THREADS: (map_slowly, threads, "ThreadPoolExecutor"),
}


def seeded(job, seed=0):
    torch.manual_seed(seed)
    return job()


def assert_close(found, expected):
    torch.testing.assert_close(found, expected, rtol=1e-5, atol=1e-5)


@pytest.mark.usefixtures("threads")
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("path", FastPath, ids=lambda path: path.label)
def test_a_fast_path_is_taken_unless_it_is_turned_off_and_agrees_with_its_fallback(monkeypatch, path, seed):
    job, owner, name = CASES[path]
    if path in NEED_ONEDNN and not HAS_ONEDNN:
        pytest.skip("oneDNN does not suit this processor")
    seeded(job, seed)  # so that the calls of a trial are not taken for the path's
    with mock.patch.object(owner, name, wraps=getattr(owner, name)) as only_when_fast:
        fast = seeded(job, seed)
        assert only_when_fast.called
        only_when_fast.reset_mock()
        for setting in (path.label, "all"):
            monkeypatch.setenv(VARIABLE, setting)
            assert_close(seeded(job, seed), fast)
            assert not only_when_fast.called


def test_the_switch_takes_a_list_of_names_and_refuses_an_unknown_one(monkeypatch):
    monkeypatch.setenv(VARIABLE, "select, sort_end,")
    assert {path for path in FastPath if not path.is_on} == {FastPath.SELECT, FastPath.SORT_END}
    monkeypatch.setenv(VARIABLE, "all,sort_ends")
    with pytest.raises(faceuq.FaceuqError, match=r"FACEUQ_PLAIN cannot be 'sort_ends'\. Choose from: all, onednn_"):
        faceuq.score_pairs(np.eye(2), [[0, 1]])


OPERATORS = [
    "torch.ops.mkldnn._linear_pointwise",
    "torch.ops.mkldnn._reorder_linear_weight",
    "torch.ops.mkldnn._convolution_pointwise",
    "torch.ops.mkldnn._reorder_convolution_weight",
    "torch.ops.mkldnn._is_mkldnn_bf16_supported",
    "torch.ops.onednn.qlinear_prepack",
    "torch.ops.onednn.qlinear_pointwise",
    "torch._weight_int8pack_mm",
    "torch.cpu._is_avx512_bf16_supported",
    "torch.sparse.sampled_addmm",
    "torch.sparse_csr_tensor",
]


def test_unstable_names_are_in_one_module_and_all_are_tested_here():
    unstable_name = re.compile(r"\btorch\.(?:ops\.[\w.]+|sparse[\w.]+|(?:\w+\.)*_[a-zA-Z]\w*)")
    files = [*ROOT.glob("src/faceuq/**/*.py")]
    for folder in ("lightning_modules", "datamodules", "callbacks"):
        files += (ROOT / folder).glob("*.py")
    for file in files:
        expected = set(OPERATORS) if file.name == "unstable.py" else set()
        assert set(unstable_name.findall(file.read_text())) == expected, file


class Without:
    """A namespace less one name. Deleting it would not do, since `torch.ops` looks a missing name up again."""

    def __init__(self, namespace, missing):
        self._namespace, self._missing = namespace, missing

    def __getattr__(self, name):
        if name == self._missing:
            raise AttributeError(name)
        return getattr(self._namespace, name)


def break_operator(monkeypatch, operator, fault):
    owner_name, _, name = operator.rpartition(".")
    owner = reduce(getattr, owner_name.split(".")[1:], torch)
    real = getattr(owner, name, None)

    def raising(*_, **__):
        raise RuntimeError("The signature has changed.")

    def wrong(*arguments, **options):
        """One of its tensors is read in reverse. A question gets an answer that is neither yes nor no."""
        tensors = [at for at, each in enumerate(arguments) if torch.is_tensor(each) and each.layout == torch.strided]
        if not tensors:
            return "perhaps"
        changed = list(arguments)
        at = tensors[1] if name == "sparse_csr_tensor" else tensors[0]
        changed[at] = arguments[at].flip(0)
        return real(*changed, **options)

    if fault != "missing":
        monkeypatch.setattr(owner, name, {"raising": raising, "wrong": wrong}[fault], raising=False)
    elif owner_name.startswith("torch.ops."):
        monkeypatch.setattr(torch.ops, owner_name.removeprefix("torch.ops."), Without(owner, name))
    else:
        monkeypatch.delattr(owner, name)


def assert_right_results(monkeypatch):
    assert_close(seeded(embed), seeded(partial(embed, freeze=False)))
    in_bfloat16 = seeded(partial(embed, fast=True))
    torch.testing.assert_close(in_bfloat16, seeded(embed), rtol=0, atol=0.05, check_dtype=False)
    scores = seeded(score_dense), seeded(score_scattered), seeded(first_pass)
    monkeypatch.setenv(VARIABLE, "all")
    assert_close(scores, (seeded(score_dense), seeded(score_scattered), seeded(first_pass)))


@pytest.mark.parametrize("fault", ["missing", "raising", "wrong"])
@pytest.mark.parametrize("operator", OPERATORS)
def test_a_broken_operator_changes_no_embedding_and_no_score(monkeypatch, operator, fault):
    break_operator(monkeypatch, operator, fault)
    assert_right_results(monkeypatch)
    if operator.startswith("torch.cpu"):
        assert kernels.has_bfloat16(on_gpu=False) is False


@pytest.mark.skipif(not HAS_ONEDNN, reason="oneDNN does not suit this processor")
def test_an_approximate_gelu_is_noticed(monkeypatch):
    real = torch.ops.mkldnn._linear_pointwise
    monkeypatch.setattr(torch.ops.mkldnn, "_linear_pointwise", lambda *arguments: real(*arguments[:-1], "tanh"))
    assert unstable.can_multiply(torch.float32)
    assert not unstable.can_pack_linear(torch.float32)
    assert_right_results(monkeypatch)


def verdicts():
    found = [unstable.can_sample_products(CPU)]
    for can in (unstable.can_multiply, unstable.can_pack_linear, unstable.can_pack_convolution):
        found += [can(torch.float32), can(torch.bfloat16)]
    return found


@contextmanager
def doubles_by_default():
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize(
    "surroundings",
    [
        nullcontext,
        torch.inference_mode,
        doubles_by_default,
        partial(torch.autocast, "cpu", torch.bfloat16),
        partial(torch.device, "meta"),
    ],
    ids=["plain", "inference mode", "float64", "autocast", "another device"],
)
def test_trials_pass_in_any_surroundings_and_draw_no_random_number(surroundings):
    has_bfloat16 = HAS_ONEDNN and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    state = torch.get_rng_state()
    with surroundings():
        assert verdicts() == [True, *[HAS_ONEDNN, has_bfloat16] * 3]
    assert torch.equal(torch.get_rng_state(), state)


def test_threads_that_start_together_reach_one_verdict():
    expected = verdicts()
    forget_trials()
    together = threading.Barrier(6)

    def ask(_):
        together.wait()
        return verdicts()

    with ThreadPoolExecutor(together.parties) as pool:
        assert list(pool.map(ask, range(together.parties))) == [expected] * together.parties


SCORING_IN_THREADS = """
import warnings, torch
from concurrent.futures import ThreadPoolExecutor
from faceuq import score_pairs
from faceuq._compute.unstable import can_sample_products

warnings.simplefilter("error")
filters = list(warnings.filters)
with ThreadPoolExecutor(4) as pool:
    list(pool.map(lambda _: score_pairs(torch.randn(500, 8), torch.randint(500, (500, 2))), range(40)))
assert can_sample_products(torch.device("cpu"))
assert warnings.filters == filters
"""


def test_the_first_sparse_product_of_a_process_warns_of_nothing_and_leaves_the_filters_alone():
    subprocess.run([sys.executable, "-c", SCORING_IN_THREADS], cwd=ROOT, check=True)
