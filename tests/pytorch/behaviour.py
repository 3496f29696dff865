"""Tests that run inside a real PyTorch, under the hook. `test_pytorch.py` starts them.

They make their own rules. A copy in 8 bits changes a result by far more than the order of sums
does, which shows whether a call was served from it. With REFUSE_USERFAULTFD set, this process
gives up that system call, as Docker's default would make it.
"""

import copy
import ctypes
import errno
import gc
import io
import itertools
import mmap
import os
import pickle
import platform
import random
import struct
import tempfile
import threading
import time

import numpy as np
import pytest
import safetensors.torch
import torch
from torch import nn
from torch.nn.functional import linear

IN_PLACE, F16, BF16, I8, Q8, Q12 = range(6)
ATTENTION = 1 << 5  # above the forms
NUMBERS = {torch.float32: 0, torch.float16: 2, torch.bfloat16: 3}  # as in `enum number`
TYPES, BOXES = (*NUMBERS,), []
OUTPUTS, INPUTS = 160, 144
SEEDS = itertools.count()

extension = ctypes.CDLL(os.path.join(os.environ["PYTHONPATH"], "libhostfit_torch.so"))
extension.hostfit_torch_fingerprint.restype = ctypes.c_int64
extension.hostfit_torch_checksum.restype = ctypes.c_int64
libc = ctypes.CDLL(None)
USERFAULTFD, IO_URING_SETUP, IO_URING_REGISTER = (
    323 if platform.machine() == "x86_64" else 282,
    425,
    427,
)


def refuse_userfaultfd():
    load, jump_if_equal, give, fail, let_pass = 0x20, 0x15, 0x06, 0x50000, 0x7FFF0000
    steps = (load, 0, 0, 0), (jump_if_equal, 0, 1, USERFAULTFD), (give, 0, 0, fail | errno.EPERM)
    code = b"".join(struct.pack("HBBI", *each) for each in (*steps, (give, 0, 0, let_pass)))
    program = struct.pack("HP", 4, ctypes.cast(code, ctypes.c_void_p).value)
    no_new_privileges, set_seccomp, as_filter = 38, 22, 2
    assert not libc.prctl(no_new_privileges, *map(ctypes.c_long, (1, 0, 0, 0)))
    assert not libc.prctl(set_seccomp, ctypes.c_long(as_filter), program)


def can_protect_pages():
    if (file := libc.syscall(USERFAULTFD, 1)) >= 0:
        os.close(file)
    return file >= 0 and [*map(int, platform.release().split(".")[:2])] >= [6, 7]


if os.environ.get("REFUSE_USERFAULTFD"):
    refuse_userfaultfd()
PROTECTS = can_protect_pages()
needs_protection = pytest.mark.skipif(not PROTECTS, reason="only mapped weights can be copied")
gc.freeze()  # or each test would wait for a search through all of PyTorch
pytestmark = pytest.mark.filterwarnings("ignore:.*fork")


@pytest.fixture(autouse=True)
def fresh():
    torch.manual_seed(next(SEEDS))
    set_rules([])
    gc.collect()


def set_rules(boxes):
    """The table has two buckets, and each holds every box."""
    BOXES[:] = boxes
    numbers = (ctypes.c_int32 * (20 * len(boxes)))(*itertools.chain(*boxes, *boxes))
    starts = (ctypes.c_uint32 * 3)(0, len(boxes), 2 * len(boxes))
    extension.hostfit_torch_serve(numbers, starts, 1, 1)


def serve(m, k, dtype, form):
    """In any layout, in batches or not, and on any threads."""
    kinds = (form << 19 | NUMBERS[dtype] * 0x1110 << 3 | layout for layout in range(8))
    set_rules([*BOXES, *((m, 1, k, m, 64, k, kind, 1, 999, 1) for kind in kinds)])


def allow(weight, form=I8, error=1):
    """Let a linear layer's weights be copied."""
    row, right = torch.ones(1, weight.shape[1], dtype=weight.dtype), weight.t()
    fingerprint = extension.hostfit_torch_fingerprint(
        *(ctypes.c_void_p(t._cdata) for t in (row, right))
    )
    checksum = extension.hostfit_torch_checksum(
        ctypes.c_void_p(weight.data_ptr()), ctypes.c_size_t(weight.nbytes)
    )
    extension.hostfit_torch_copy(
        ctypes.c_int64(fingerprint), form, ctypes.c_double(error), ctypes.c_int64(checksum)
    )
    serve(*weight.shape, weight.dtype, form)


def copied_bytes():
    return extension.hostfit_torch_bytes_in_copies()


def error_of(result, exact):
    return float((result.detach().double() - exact).norm() / exact.norm())


def way(layer):
    """Say whether a layer computes with its `own` weights, a `copy` of them, or a `stale` one."""
    x = torch.randn(3, INPUTS)
    with torch.no_grad():
        error = error_of(layer(x), linear(x.double(), layer.weight.double(), layer.bias.double()))
    return "own" if error < 1e-5 else "copy" if error < 0.02 else "stale"


def bits(layer):
    with torch.no_grad():
        return layer(torch.linspace(-1, 1, 3 * INPUTS).view(3, -1)).numpy().tobytes()


def holds_in_a_child(claim):
    if not (child := os.fork()):
        try:
            torch.set_num_threads(1)
            os._exit(not claim())
        finally:
            os._exit(2)
    return os.waitpid(child, 0)[1] == 0


def mapped(layer, path):
    safetensors.torch.save_file(layer.state_dict(), path)
    layer.load_state_dict(safetensors.torch.load_file(path), assign=True)


@pytest.fixture(scope="module")
def old_files(tmp_path_factory):
    """A file is trusted only once it is a few seconds old. Until then each call reads it all."""
    folder = tmp_path_factory.mktemp("models")
    for at in range(200):
        safetensors.torch.save_file(nn.Linear(INPUTS, OUTPUTS).state_dict(), folder / str(at))
    with open(folder / "dirty", "wb") as file:
        file.write(safetensors.torch.save(nn.Linear(INPUTS, OUTPUTS).state_dict()))
    dirty = np.memmap(folder / "dirty", np.float32, "r+")
    dirty[-INPUTS * 80] = dirty[-INPUTS * 80]
    time.sleep(3)
    return (folder / str(at) for at in range(200)), dirty


@pytest.fixture
def path(old_files):
    return next(old_files[0])


def layer_from(weights):
    layer = nn.Linear(INPUTS, OUTPUTS)
    layer.load_state_dict(weights, assign=True, strict=False)
    allow(layer.weight)
    return layer


@pytest.fixture
def layer(path):
    weights = safetensors.torch.load_file(path)
    return layer_from({k: v.clone() for k, v in weights.items()} if PROTECTS else weights)


def matrix(chance, dtype, *shape):
    """It may lie by rows or by columns, with gaps, or be repeated."""
    whole = torch.randn(*(2 * each + 3 for each in shape)).to(dtype)
    if chance.random() < 0.5 and len(shape) > 1:
        whole = whole.mT.contiguous().mT
    steps = (chance.choice((1, 1, 1, 1, 2)) for _ in shape)
    part = whole[tuple(slice(1, 1 + n * step, step) for n, step in zip(shape, steps, strict=True))]
    return chance.choice((part, part, part.contiguous(), part[:1].expand(shape)))


@pytest.mark.parametrize("dtype", TYPES[1:])
def test_16_bit_products_have_the_values_types_and_strides_of_pytorchs_own(dtype):
    chance = random.Random(0)
    for _ in range(300):
        m, n, k, batch = (chance.choice((1, 2, 7, 33, 50)) for _ in range(4))
        call, shapes = chance.choice(
            [
                (torch.mm, [(n, k), (k, m)]),
                (torch.addmm, [(m,), (n, k), (k, m)]),
                (torch.addmm, [(n, m), (n, k), (k, m)]),
                (lambda *x: torch.addmm(*x, beta=0, alpha=0.5), [(m,), (n, k), (k, m)]),
                (torch.bmm, [(batch, n, k), (batch, k, m)]),
                (torch.mv, [(m, k), (k,)]),
                (lambda a, b: torch._neg_view(a) @ b, [(n, k), (k, m)]),
                (linear, [(batch, n, k), (m, k)]),
            ]
        )
        operands = [matrix(chance, dtype, *each) for each in shapes]
        set_rules([])
        theirs = call(*operands)
        serve(m, k, dtype, IN_PLACE)
        ours, exact = call(*operands), call(*(each.double() for each in operands))
        assert (ours.dtype, ours.shape, ours.stride()) == (dtype, theirs.shape, theirs.stride())
        if not ours.equal(theirs):  # some of PyTorch 2.5's own sums have only 16 bits
            last_bit = torch.finfo(dtype).eps
            torch.testing.assert_close(ours.double(), exact, rtol=last_bit, atol=1e-4)


def served_attention(*operands, **more):
    """Return what PyTorch gives, and then what the kernels do."""
    attend, query = torch._scaled_dot_product_flash_attention_for_cpu, operands[0]
    set_rules([])
    theirs = attend(*operands, **more)
    serve(operands[1].shape[2], query.shape[3], query.dtype, ATTENTION)
    return theirs, attend(*operands, **more)


@pytest.mark.parametrize("dtype", TYPES)
def test_attention_has_the_values_and_strides_of_pytorchs_own(dtype):
    chance, served = random.Random(0), 0

    def heads(count, length):
        whole = torch.randn(2, length, count, width + chance.choice((0, 0, 3))).to(dtype)
        part = whole[..., :width].transpose(1, 2)
        return chance.choice((part, part.contiguous()))

    for _ in range(100):
        queries, keys, width = (chance.choice((1, 2, 17, 40, 64)) for _ in range(3))
        shared = chance.choice((2, 4))
        operands = heads(4, queries), heads(shared, keys), heads(shared, keys)
        shape = chance.choice([(queries, keys), (2, 1, 1, keys), (1, 4, queries, keys)])
        mask = torch.randn(shape).to(chance.choice((dtype, torch.float32)))
        mask[torch.rand(shape) < 0.3] = chance.choice((-torch.inf, torch.finfo(mask.dtype).min))
        more = chance.choice([{}, {"is_causal": True}, {"attn_mask": mask}, {"scale": -0.7}])
        theirs, ours = served_attention(*operands, **more)
        served += not ours[0].equal(theirs[0])
        for mine, other in zip(ours, theirs, strict=True):
            assert (mine.dtype, mine.stride()) == (other.dtype, other.stride())
            margin = 1e-5 + 4 * torch.finfo(dtype).eps
            torch.testing.assert_close(mine, other, rtol=margin, atol=margin)
    assert served > 40


@pytest.mark.parametrize("value", [torch.nan, torch.inf, -torch.inf])
@pytest.mark.parametrize("at", range(3))
@pytest.mark.parametrize("is_causal", [False, True])
def test_attention_passes_on_what_is_not_finite(value, at, is_causal):
    operands = torch.randn(3, 1, 2, 64, 8)
    operands[0] *= 20
    operands[at, 0, 1, 50, 3] = value
    theirs, ours = served_attention(*operands, is_causal=is_causal)
    torch.testing.assert_close(ours, theirs, equal_nan=True, rtol=1e-4, atol=1e-4)


def test_attention_has_pytorchs_gradients():
    found, operands = [], torch.randn(3, 1, 2, 20, 8, requires_grad=True)
    for output, _ in served_attention(*operands, is_causal=True):
        found += torch.autograd.grad(output.square().sum(), operands, retain_graph=True)
    assert not found[0].equal(found[1])
    torch.testing.assert_close(*found)


@pytest.mark.parametrize("form", [F16, I8, Q8, Q12])
@pytest.mark.parametrize("value", [torch.nan, torch.inf, -torch.inf, 3e38])
def test_what_is_not_finite_comes_out_of_a_rounded_layer_as_it_would_have(path, form, value):
    weights, layer = safetensors.torch.load_file(path), nn.Linear(INPUTS, OUTPUTS)
    if PROTECTS:
        weights["weight"] = weights["weight"].clone()
        weights["weight"][::2, 5] = 1e-9  # which is rounded to 0
    layer.load_state_dict(weights, assign=True)
    x = torch.randn(3, INPUTS)
    x[1, 5] = value
    with torch.no_grad():
        theirs, usual = layer(x), layer(x[::2].clone())
        allow(layer.weight, form)
        ours, rounded = layer(x), layer(x[::2].clone())
    assert 1e-5 < error_of(rounded, usual) < 0.02
    if form in (Q8, Q12) or value != 3e38:
        torch.testing.assert_close(ours, theirs, equal_nan=True)


def test_mistakes_get_pytorchs_own_errors_and_empty_products_work():
    a = torch.ones(4, 4, dtype=torch.bfloat16)
    serve(4, 4, torch.bfloat16, IN_PLACE)
    for call, said in {
        lambda: a @ a[:3]: "cannot be multiplied",
        lambda: a @ a.half(): "same dtype|expected",
        lambda: torch.addmm(a[0, :3], a, a): "expanded size",
        lambda: torch.mm(a[0], a): "must be a matrix",
        lambda: torch.bmm(a[None], a.expand(2, 4, 4)): "Expected size",
    }.items():
        with pytest.raises(RuntimeError, match=said):
            call()
    assert (a[:0] @ a).shape == (0, 4)
    assert not (a[:, :0] @ a[:0]).any()


@needs_protection
@pytest.mark.parametrize(("form", "dtype"), [(F16, torch.float16), (BF16, torch.bfloat16)])
@pytest.mark.parametrize("misfit", [None, 1 + 2**-20, 2.0**-140, 1e30 / 3])
def test_an_exact_copy_is_made_only_if_every_weight_fits(form, dtype, misfit):
    layer = nn.Linear(INPUTS, OUTPUTS).to(dtype).float()
    if misfit:
        layer.weight.data[77, 5] = misfit
    allow(layer.weight, form, error=0)
    assert (way(layer), copied_bytes() > 0) == ("own", not misfit)


def step(layer):
    layer(torch.ones(2, INPUTS)).sum().backward()
    torch.optim.SGD(layer.parameters(), 1).step()


def write_one(array):
    array[77, 5] = 100  # too little for the fingerprint to notice


def floats_at(address):
    """PyTorch knows nothing of this array."""
    return np.ctypeslib.as_array((ctypes.c_float * INPUTS * OUTPUTS).from_address(address))


def read_into(row):
    with tempfile.TemporaryFile(buffering=0) as file:
        file.write(np.float32(100).tobytes())
        file.seek(0)
        assert file.readinto(row[5:6]) == 4


WRITES = {
    "optimiser": step,
    "load_state_dict": lambda m: m.load_state_dict(nn.Linear(INPUTS, OUTPUTS).state_dict()),
    "data": lambda m: write_one(m.weight.data),
    "merging": lambda m: m.weight.data.addmm_(torch.ones(OUTPUTS, 1), torch.ones(1, INPUTS)),
    "new data": lambda m: setattr(m.weight, "data", torch.randn(OUTPUTS, INPUTS)),
    "numpy": lambda m: write_one(m.weight.detach().numpy()),
    "dlpack": lambda m: write_one(np.from_dlpack(m.weight.detach())),
    "read": lambda m: read_into(floats_at(m.weight.data_ptr())[77]),
    "storage": lambda m: m.weight.untyped_storage().fill_(0),
    "address": lambda m: ctypes.memset(m.weight.data_ptr() + 400, 0x42, 4),
    "out": lambda m: torch.ones(OUTPUTS, INPUTS, out=m.weight.data),
    "foreach": lambda m: torch._foreach_mul_([m.weight.data], 2),
    "sharing": lambda m: write_one(m.share_memory().weight.data),
}


@pytest.mark.parametrize("write", WRITES)
def test_a_write_ends_the_copy(layer, write):
    assert way(layer) == "copy"
    WRITES[write](layer)
    assert (way(layer), copied_bytes()) == ("own", 0)


@needs_protection
@pytest.mark.parametrize("is_resized", [False, True])
def test_watched_weights_can_be_cloned_lazily(layer, is_resized):
    assert way(layer) == "copy"
    if is_resized:
        layer.weight.untyped_storage().resize_(8 * OUTPUTS * INPUTS)
    twin = torch._lazy_clone(layer.weight)
    write_one(layer.weight.data)
    assert way(layer) != "stale"
    assert twin.max() < 1


VIEWS = {
    "numpy": lambda weight: weight.detach().numpy(),
    "dlpack": lambda weight: np.from_dlpack(weight.detach()),
    "dlpack of the parameter": lambda weight: np.from_dlpack(weight.requires_grad_(False)),
    "numpy of the parameter": lambda weight: weight.requires_grad_(False).numpy(),
    "capsule": lambda weight: torch.from_dlpack(torch.utils.dlpack.to_dlpack(weight)),
    "address": lambda weight: floats_at(weight.data_ptr()),
}


def loaded(layer, path):
    torch.save(layer.state_dict(), path)
    layer.load_state_dict(torch.load(path), assign=True)


def subclassed(layer, _):
    layer.weight = type("Weight", (nn.Parameter,), {})(layer.weight.detach().clone())


def in_numpy(layer, _):
    layer.weight.data = torch.from_numpy(layer.weight.detach().numpy().copy())


ORIGINS = mapped, loaded, subclassed, in_numpy, lambda *_: None


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("origin", ORIGINS if PROTECTS else ORIGINS[-1:])
def test_a_write_through_an_earlier_view_ends_the_copy(layer, view, origin, tmp_path):
    origin(layer, tmp_path / "model")
    array = VIEWS[view](layer.weight)
    assert way(layer) == "copy"
    write_one(array)
    assert (way(layer), copied_bytes()) == ("own", 0)


@pytest.mark.skipif(PROTECTS, reason="writes to any private memory are seen")
def test_weights_whose_writes_cannot_be_seen_are_read_in_place_and_one_line_says_why(capfd):
    assert [way(layer_from({})) for _ in range(2)] == ["own"] * 2
    (line,) = capfd.readouterr().err.splitlines()
    assert "read in place" in line
    assert "userfaultfd" in line


def test_each_weight_is_watched_and_the_old_values_bring_back_the_old_bits(layer):
    numbers, first = floats_at(layer.weight.data_ptr()).reshape(-1), bits(layer)
    to_a_page = -layer.weight.data_ptr() % mmap.PAGESIZE // 4
    starts = range(to_a_page, len(numbers), mmap.PAGESIZE // 4)
    for at in 0, -1, *starts, *(each - 1 for each in starts):
        numbers[at], old = 100, numbers[at]
        assert way(layer) == "own"
        numbers[at] = old
        assert bits(layer) == first


@needs_protection
@pytest.mark.parametrize("is_huge", [False, True])
def test_neighbours_in_one_page_are_watched_apart_and_so_are_twins_at_one_address(is_huge):
    memory = mmap.mmap(-1, 6 << 20, mmap.MAP_PRIVATE)
    memory.madvise(mmap.MADV_HUGEPAGE if is_huge else mmap.MADV_NOHUGEPAGE)
    whole = np.frombuffer(memory, np.float32)
    whole[:] = torch.randn(len(whole))
    arrays = whole[(3 << 18) + 7 :][: 2 * OUTPUTS * INPUTS].reshape(2, OUTPUTS, INPUTS)
    left, right = (layer_from({"weight": torch.from_numpy(each)}) for each in arrays)
    twin = nn.Linear(INPUTS, OUTPUTS)
    twin.weight.data = torch.from_numpy(arrays[0])
    assert [*map(way, (left, right, twin))] == ["copy"] * 3
    write_one(arrays[0])
    assert [*map(way, (left, right, twin))] == ["own", "copy", "own"]
    del left, twin
    arrays[0, -1, -1] = 100
    assert way(right) == "copy"
    memory.madvise(mmap.MADV_DONTNEED, (3 << 20) + (128 << 10), mmap.PAGESIZE)  # it becomes zeros
    assert way(right) == "own"


@needs_protection
def test_other_weights_at_the_same_address_do_not_get_the_copy():
    array = torch.randn(OUTPUTS, INPUTS).numpy()
    layer = layer_from({"weight": torch.from_numpy(array)})
    assert way(layer) == "copy"
    layer.weight.data = torch.empty(0)
    write_one(array)
    layer.weight.data = torch.from_numpy(array)
    assert (way(layer), copied_bytes()) == ("own", 0)


def test_a_write_by_another_process_to_shared_weights_is_seen(layer):
    assert way(layer.share_memory()) == "own"
    assert holds_in_a_child(lambda: not write_one(layer.weight.data))
    assert (float(layer.weight.data[77, 5]), way(layer)) == (100, "own")
    assert layer.weight.is_shared()


def test_weights_that_are_shared_later_keep_their_bits_until_another_process_writes(layer):
    first = bits(layer)
    assert (bits(layer.share_memory()), layer.weight.is_shared()) == (first, True)
    assert holds_in_a_child(lambda: not write_one(layer.weight.data))
    assert (way(layer), copied_bytes()) == ("own", 0)


@needs_protection
def test_weights_in_pinned_pages_are_not_copied(layer):
    """io_uring writes into a registered buffer without the page table."""
    if (ring := libc.syscall(IO_URING_SETUP, 1, ctypes.create_string_buffer(120))) < 0:
        pytest.skip("there is no io_uring")
    buffer = struct.pack("PN", layer.weight.data_ptr(), layer.weight.nbytes)
    try:
        if libc.syscall(IO_URING_REGISTER, ring, 0, buffer, 1):
            pytest.skip("no memory may be pinned")
        assert way(layer) == "own"
    finally:
        libc.syscall(IO_URING_REGISTER, ring, 1, None, 0)
        os.close(ring)


def test_mapped_weights_are_copied_until_their_file_is_written_even_with_its_old_time(path):
    layer, before = layer_from(safetensors.torch.load_file(path)), path.stat()
    assert way(layer) == "copy"
    with open(path, "r+b") as file:
        file.seek(-4 * INPUTS * 80, os.SEEK_END)
        file.write(np.float32(100).tobytes())
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (float(layer.weight.data[-80, 0]), way(layer)) == (100, "own")


def test_a_write_to_a_second_tensor_of_their_open_file_is_seen(path):
    with safetensors.safe_open(path, "pt") as file:
        layer = layer_from({"weight": file.get_tensor("weight")})
        assert way(layer) == "copy"
        write_one(file.get_tensor("weight"))
        assert (float(layer.weight.data[77, 5]), way(layer)) == (100, "own")


def test_a_write_to_a_dirty_page_of_their_file_is_seen(old_files):
    numbers = old_files[1]
    layer = layer_from(safetensors.torch.load_file(numbers.filename))
    assert way(layer) == "copy"
    numbers[-INPUTS * 80] = 100
    assert (float(layer.weight.data[-80, 0]), way(layer)) == (100, "own")


def test_a_file_that_is_deleted_and_then_written_is_still_watched(path):
    layer = layer_from(safetensors.torch.load_file(path))
    first, numbers = bits(layer), np.memmap(path, np.float32, "r+")
    path.unlink()
    assert bits(layer) == first
    numbers[-INPUTS * 80] = 100
    assert way(layer) == "own"


def test_weights_from_a_file_in_memory_are_not_copied(layer):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        mapped(layer, f"{folder}/model")
        assert way(layer) == "own"


@pytest.mark.parametrize("order", [1, -1])
def test_a_thread_that_was_writing_before_the_first_use_leaves_no_wrong_copy(layer, order):
    """One call, which PyTorch was told of long before, sets a weight to and fro."""
    weight, at, repeats = layer.weight.data, 77 * INPUTS + 5, 3_000_000
    values = [100, float(weight[77, 5])][::order]
    arguments = torch.tensor(at).expand(repeats, 2), torch.tensor(values).expand(repeats, 2)
    writer = threading.Thread(target=weight.put_, args=arguments)
    writer.start()
    while writer.is_alive():
        bits(layer)
    assert way(layer) in (["own"] if weight[77, 5] == 100 else ["own", "copy"])


STEPS = {
    "more calls": bits,
    "saving": lambda m: torch.save(m.state_dict(), io.BytesIO()),
    "the address": lambda m: m.weight.data_ptr(),
    "numpy": lambda m: m.weight.detach().numpy(),
    "the same values": lambda m: m.load_state_dict(copy.deepcopy(m.state_dict())),
    "moving": lambda m: m.double().float(),
    "a lazy clone": lambda m: setattr(m.weight, "data", m.weight.data.clone()._lazy_clone()),
    "a gradient": lambda m: m(torch.ones(3, INPUTS)).sum().backward(),
}


@pytest.mark.parametrize("step", STEPS)
def test_the_same_weights_give_the_same_bits(layer, step):
    state = layer.state_dict()
    first = bits(layer)
    del state
    STEPS[step](layer)
    assert (bits(layer), way(layer)) == (first, "copy")


def test_a_forked_child_has_the_same_bits_and_each_process_sees_only_its_own_writes(layer):
    def child():
        is_same = bits(layer) == first
        write_one(floats_at(address))
        return is_same and way(layer) == "own"

    usual, address = torch.get_num_threads(), layer.weight.data_ptr()
    torch.set_num_threads(1)
    first = bits(layer)
    assert holds_in_a_child(child)
    assert bits(layer) == first
    write_one(floats_at(address))
    assert holds_in_a_child(lambda: way(layer) == "own")
    assert way(layer) == "own"
    torch.set_num_threads(usual)


def test_a_program_may_close_all_descriptors_and_use_their_numbers(layer):
    def daemon():
        first = bits(layer)
        os.closerange(3, 256)
        files = [os.open("/dev/zero", os.O_RDONLY) for _ in range(3, 256)]
        is_same = bits(layer) == first
        write_one(layer.weight.data)
        return is_same and way(layer) == "own" and all(os.read(each, 1) for each in files)

    assert holds_in_a_child(daemon)


def test_each_twin_of_a_model_has_its_bits_and_frees_its_copy(layer):
    first, before = bits(layer), copied_bytes()
    for _ in range(5):
        twin = copy.deepcopy(layer)
        assert (bits(twin), copied_bytes()) == (first, 2 * before)
        del twin
        assert copied_bytes() == before


def test_other_weights_and_other_rows_are_left_alone(layer):
    assert way(nn.Linear(INPUTS, OUTPUTS)) == "own"
    with torch.no_grad():
        layer(torch.ones(65, INPUTS))
    assert copied_bytes() == 0


@pytest.mark.parametrize("checkpointing", [None, False, True])
def test_gradients_never_come_from_rounded_weights(layer, checkpointing):
    from torch.utils.checkpoint import checkpoint

    assert way(layer) == "copy"
    allow(layer.weight.t())
    found = []
    for model in (layer, copy.deepcopy(layer).double()):
        x = torch.linspace(-1, 1, 3 * INPUTS, dtype=model.weight.dtype).view(3, -1).requires_grad_()
        y = model(x) if checkpointing is None else checkpoint(model, x, use_reentrant=checkpointing)
        y.square().sum().backward()
        found.append((x.grad, model.weight.grad))
    assert all(error_of(ours, exact) < 1e-5 for ours, exact in zip(*found, strict=True))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("has_gradients", [False, True])
def test_nor_do_those_of_torch_func_or_of_a_frozen_layer(layer, has_gradients):
    def results(model, x):
        with torch.set_grad_enabled(has_gradients):
            yield torch.func.grad(lambda x: model(x).square().sum())(x)
            yield torch.func.jvp(model, (x,), (x,))[1]
        yield model(x)

    assert way(layer.requires_grad_(False)) == "copy"
    x = torch.randn(3, INPUTS)
    exact = results(copy.deepcopy(layer).double(), x.double())
    assert max(map(error_of, [*results(layer, x)], exact)) < 1e-5
    assert way(layer) == "copy"


def test_autocast_and_16_bit_gradients():
    layer, x = nn.Linear(INPUTS, OUTPUTS), torch.randn(3, INPUTS, requires_grad=True)
    for m, k in itertools.product((OUTPUTS, INPUTS, 3), repeat=2):
        serve(m, k, torch.bfloat16, IN_PLACE)
    with torch.autocast("cpu"):
        y = layer(x)
    y.sum().backward()
    assert (y.dtype, x.grad.dtype) == (torch.bfloat16, torch.float32)
    assert error_of(x.grad, layer.weight.detach().double().sum(0).expand(3, -1)) < 0.01


def test_saving_and_pickling_give_the_original_weights(layer):
    weights, file = layer.weight.detach().clone(), io.BytesIO()
    assert way(layer) == "copy"
    torch.save(layer.state_dict(), file)
    saved = torch.load(io.BytesIO(file.getvalue()))["weight"]
    assert saved.equal(weights)
    assert pickle.loads(pickle.dumps(layer)).weight.equal(weights)


def test_hooks_subclasses_and_modes_see_what_they_saw(layer):
    from torch.utils.flop_counter import FlopCounterMode

    class Marked(torch.Tensor):
        pass

    seen, x = [], torch.ones(3, INPUTS)
    layer.register_forward_hook(lambda *arguments: seen.append(type(arguments[-1])))
    assert way(layer) == "copy"
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        layer(x.as_subclass(Marked))
    assert (seen, counter.get_total_flops()) == ([torch.Tensor, Marked], 6 * INPUTS * OUTPUTS)
    assert layer.to("meta")(x.to("meta")).shape == (3, OUTPUTS)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize(
    "convert",
    [
        lambda layer, x: torch.jit.script(layer),
        lambda layer, x: torch.jit.freeze(torch.jit.trace(layer.eval(), x)),
        lambda layer, x: torch.export.export(layer, (x,)).module(),
        lambda layer, x: torch.compile(layer, fullgraph=True),
        lambda layer, x: torch.vmap(layer),
    ],
    ids=["script", "trace", "export", "compile", "vmap"],
)
def test_a_converted_model_follows_its_weights(layer, convert):
    x = torch.randn(3, INPUTS)
    way(layer)
    with torch.no_grad():
        converted = convert(layer, x)
        for _ in range(3):
            assert (
                error_of(
                    converted(x), linear(x.double(), layer.weight.double(), layer.bias.double())
                )
                < 0.02
            )
    write_one(layer.weight.data)
    assert way(layer) == "own"


def test_threads_and_forked_children_share_a_layer(layer):
    ways = []

    def work():
        torch.set_num_threads(1)
        ways.extend(way(layer) for _ in range(300))

    usual, threads = torch.get_num_threads(), [threading.Thread(target=work) for _ in range(3)]
    assert way(layer) == "copy"
    for thread in threads:
        thread.start()
    children = [holds_in_a_child(lambda: way(layer) == "copy") for _ in range(5)]
    for thread in threads:
        thread.join()
    torch.set_num_threads(usual)
    assert (ways, children) == (["copy"] * 900, [True] * 5)


@needs_protection
def test_a_model_that_is_made_in_inference_mode_and_tied_to_an_embedding_keeps_its_copy():
    with torch.inference_mode():
        layer = nn.Linear(INPUTS, OUTPUTS)
        allow(layer.weight)
        assert way(layer) == "copy"
        nn.functional.embedding(torch.tensor([3]), layer.weight)
        assert way(layer) == "copy"
        write_one(layer.weight)
        assert way(layer) == "own"
