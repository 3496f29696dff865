"""Asks the processor and the kernel which instructions this very process can run.

/proc/cpuinfo describes the host: it is wrong under an emulator, and silent on permissions. Names
here are the kernel's.
"""

import sys
from collections.abc import Callable, Iterable

_EXTENDED = 0x80000000
_EAX, _EBX, _ECX, _EDX = range(4)

# CPUID's leaf, subleaf and register, then each flag's bit.
_CPUID = {
    (1, 0, _EDX): "cx8:8 cmov:15 mmx:23 fxsr:24 sse:25 sse2:26",
    (1, 0, _ECX): "pni:0 pclmulqdq:1 ssse3:9 fma:12 cx16:13 sse4_1:19 sse4_2:20 movbe:22 popcnt:23 "
    "aes:25 xsave:26 avx:28 f16c:29 rdrand:30",
    (7, 0, _EBX): "fsgsbase:0 bmi1:3 hle:4 avx2:5 bmi2:8 rtm:11 avx512f:16 avx512dq:17 rdseed:18 "
    "adx:19 avx512ifma:21 clflushopt:23 clwb:24 avx512pf:26 avx512er:27 avx512cd:28 sha_ni:29 "
    "avx512bw:30 avx512vl:31",
    (7, 0, _ECX): "avx512vbmi:1 pku:3 waitpkg:5 avx512_vbmi2:6 gfni:8 vaes:9 vpclmulqdq:10 "
    "avx512_vnni:11 avx512_bitalg:12 avx512_vpopcntdq:14 rdpid:22 cldemote:25 movdiri:27 "
    "movdir64b:28",
    (7, 0, _EDX): "avx512_4vnniw:2 avx512_4fmaps:3 avx512_vp2intersect:8 serialize:14 amx_bf16:22 "
    "avx512_fp16:23 amx_tile:24 amx_int8:25",
    (7, 1, _EAX): "avx_vnni:4 avx512_bf16:5 amx_fp16:21 avx_ifma:23",
    (13, 1, _EAX): "xsaveopt:0 xsavec:1 xgetbv1:2",
    (_EXTENDED + 1, 0, _ECX): "lahf_lm:0 abm:5 sse4a:6 3dnowprefetch:8 xop:11 fma4:16 tbm:21",
    (_EXTENDED + 1, 0, _EDX): "mmxext:22 rdtscp:27 lm:29 3dnowext:30 3dnow:31",
    (_EXTENDED + 8, 0, _EBX): "clzero:0",
}
_OSXSAVE = 1 << 27
# By the start of a flag's name, the state that the OS must have enabled in XCR0.
_STATE = {
    ("avx", "fma", "f16c", "xop", "vaes", "vpclmulqdq"): 0x6,
    ("avx512",): 0xE6,
    ("amx",): 0x60000,
    ("xsave", "xgetbv"): 0x1,
}

# The bits of AT_HWCAP and AT_HWCAP2 on aarch64, in order.
_HWCAPS = {
    16: "fp asimd evtstrm aes pmull sha1 sha2 crc32 atomics fphp asimdhp cpuid asimdrdm jscvt fcma "
    "lrcpc dcpop sha3 sm3 sm4 asimddp sha512 sve asimdfhm dit uscat ilrcpc flagm ssbs sb paca pacg",
    26: "dcpodp sve2 sveaes svepmull svebitperm svesha3 svesm4 flagm2 frint svei8mm svef32mm "
    "svef64mm svebf16 i8mm bf16 dgh rng bti mte ecv afp rpres mte3 sme smei16i64 smef64f64 "
    "smei8i32 smef16f32 smeb16f32 smef32f32 smefa64 wfxt ebf16 sveebf16 cssc rprfm sve2p1 sme2",
}

# The flags that `enabled` has an answer for.
ASKED = {
    "x86_64": frozenset(w.partition(":")[0] for bits in _CPUID.values() for w in bits.split()),
    "aarch64": frozenset(" ".join(_HWCAPS.values()).split()),
}

# void ask(uint32_t registers[4], int xgetbv) for System V, where the registers are in and out.
_ASK = bytes.fromhex(
    "53"  # push rbx
    "8b07 8b4f08"  # mov eax, [rdi]; mov ecx, [rdi+8]
    "85f6 7504"  # test esi, esi; jnz xgetbv
    "0fa2 eb03"  # cpuid; jmp store
    "0f01d0"  # xgetbv
    "8907 895f04 894f08 89570c"  # store: mov [rdi], eax ... mov [rdi+12], edx
    "5b c3"  # pop rbx; ret
)
_ARCH_PRCTL, _GET_PERMISSION, _REQUEST_PERMISSION, _TILE_DATA = 158, 0x1022, 0x1023, 18


def bit_of(flag: str) -> tuple[int, ...]:
    """Return CPUID's leaf, subleaf, register and bit for it, or its entry in auxv and its bit."""
    for place, bits in _CPUID.items():
        if bit := dict(word.split(":") for word in bits.split()).get(flag):
            return *place, int(bit)
    return next(
        (at, each.split().index(flag)) for at, each in _HWCAPS.items() if flag in each.split()
    )


def enabled(architecture: str) -> set[str] | None:
    """Return the flags among `ASKED` that will run, or None if there is no way to ask."""
    if architecture not in ASKED or sys.maxsize < 1 << 32:
        return None
    try:
        return _ask_x86() if architecture == "x86_64" else _ask_arm()
    except (ImportError, OSError):  # a Python without ctypes, or a policy against executable memory
        return None


def decode_x86(cpuid: Callable[[int, int], list[int]], xcr0: Callable[[], int]) -> set[str]:
    """Return what the processor advertises and the OS has enabled."""
    highest = {0: cpuid(0, 0)[_EAX], _EXTENDED: cpuid(_EXTENDED, 0)[_EAX]}
    flags = set()
    for (leaf, subleaf, register), bits in _CPUID.items():
        # Past the highest leaf, Intel's processors answer with another leaf's data.
        if leaf <= highest[leaf & _EXTENDED]:
            value = cpuid(leaf, subleaf)[register]
            pairs = (word.split(":") for word in bits.split())
            flags |= {name for name, bit in pairs if value >> int(bit) & 1}
    state = xcr0() if cpuid(1, 0)[_ECX] & _OSXSAVE else 0  # XGETBV faults without OSXSAVE
    off = tuple(start for starts, mask in _STATE.items() if ~state & mask for start in starts)
    return {flag for flag in flags if not flag.startswith(off)}


def without_orphans(flags: Iterable[str]) -> frozenset[str]:
    """Drop the extensions of a vector unit that is itself unusable, whatever they are called."""
    flags = frozenset(flags)
    bases = {"avx": "avx", "avx512": "avx512f", "amx": "amx_tile"}
    off = tuple(start for start, base in bases.items() if base not in flags)
    return frozenset(flag for flag in flags if not flag.startswith(off))


def amx_is_permitted() -> bool:
    import ctypes

    mask = ctypes.c_uint64()
    return _arch_prctl(_GET_PERMISSION, ctypes.addressof(mask)) and bool(
        mask.value >> _TILE_DATA & 1
    )


def request_amx() -> bool:
    """Ask Linux to let this process use AMX, and tell whether it may.

    The permission lasts until the process ends or executes another program. It makes signal frames
    larger, so hostfit never asks unless it is told to.
    """
    import os

    if sys.platform != "linux" or "amx_tile" not in (enabled(os.uname().machine) or ()):
        return False
    return _arch_prctl(_REQUEST_PERMISSION, _TILE_DATA)


def _arch_prctl(*arguments: int) -> bool:
    import ctypes

    return bool(ctypes.CDLL(None).syscall(*map(ctypes.c_long, (_ARCH_PRCTL, *arguments))) == 0)


def _ask_x86() -> set[str]:
    import ctypes
    import mmap

    with mmap.mmap(-1, len(_ASK), prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC) as page:
        page.write(_ASK)
        address = ctypes.addressof(ctypes.c_char.from_buffer(page))
        function = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int)(address)

        def ask(eax: int, ecx: int, xgetbv: bool = False) -> list[int]:
            registers = (ctypes.c_uint32 * 4)(eax, 0, ecx, 0)
            function(registers, xgetbv)
            return list(registers)

        return decode_x86(ask, lambda: ask(0, 0, xgetbv=True)[_EAX])


def _ask_arm() -> set[str]:
    import ctypes

    getauxval = ctypes.CDLL(None).getauxval
    getauxval.argtypes, getauxval.restype = [ctypes.c_ulong], ctypes.c_ulong
    return {
        name
        for key, names in _HWCAPS.items()
        for bit, name in enumerate(names.split())
        if getauxval(key) >> bit & 1
    }
