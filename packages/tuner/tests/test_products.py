import subprocess
from pathlib import Path

import numpy as np
import pytest

from hostfit.tuner import inspection
from hostfit.tuner.gemm.header import code_of, write_headers
from hostfit.tuner.gemm.numbers import Number, Types
from hostfit.tuner.gemm.products import Product, Size

F32, BF16 = Number.F32, Number.BF16


@pytest.mark.parametrize("number", [Number.F16, Number.F32, Number.F64])
def test_the_table_agrees_with_numpy(number):
    known = np.finfo(number.traits.dtype)
    assert (number.bytes, number.traits.rounding) == (known.bits / 8, float(known.eps) / 2)
    assert number.traits.least == float(known.smallest_normal)


def test_narrow_numbers_are_summed_in_f32():
    assert Size(1, 2, 3, type=BF16).types == (BF16, BF16, BF16, F32)


def test_sizes_are_equal_if_their_types_are():
    plain = Size(1, 2, 3, type=BF16)
    assert Size(1, 2, 3, type=BF16, type_b=BF16, type_sums=F32) == plain
    mixed = Size(1, 2, 3, type=BF16, type_c=F32)
    assert (mixed != plain, str(mixed)) == (True, "1x2x3 NN bf16/bf16/f32/f32")


def test_a_product_counts_its_whole_batch():
    assert Product(Size(2, 3, 4), batch=5).flops == 240


def test_c_has_the_same_table(tmp_path, program):
    line = r'printf("%d %d %a\n", code_of(TYPES_OF_{0}), traits[{1}].bytes, traits[{1}].rounding);'
    body = "".join(line.format(each.traits.c_name, each.name) for each in Number)
    write_headers(tmp_path)
    source = f'#include "product.h"\n#include <stdio.h>\nint main() {{ {body} }}'
    (tmp_path / "a.c").write_text(source)
    headers = Path(inspection.__file__).with_name("c")
    subprocess.run([program("cc"), "-I", headers, "a.c"], cwd=tmp_path, check=True)
    rows = map(str.split, subprocess.check_output(tmp_path / "a.out", text=True).splitlines())
    assert [(int(code), int(size), float.fromhex(error)) for code, size, error in rows] == [
        (code_of(Types.of(each)), each.bytes, each.traits.rounding) for each in Number
    ]
