#!/usr/bin/python3
"""Runs nvidia-smi, then a small kernel on every GPU. It needs nothing but Python and the driver."""

import ctypes
import subprocess
import sys
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint32, c_uint64, c_void_p

THREADS = 256
# Each thread stores the square of its number. The driver compiles this for the card.
KERNEL = b"""
.version 6.0
.target sm_50
.address_size 64
.visible .entry squares(.param .u64 results) {
    .reg .u32 thread, square;
    .reg .u64 start, place;
    ld.param.u64 start, [results];
    mov.u32 thread, %tid.x;
    mul.lo.u32 square, thread, thread;
    mad.wide.u32 place, thread, 4, start;
    st.global.u32 [place], square;
    ret;
}
"""


def call(cuda: ctypes.CDLL, function: str, *arguments: object) -> None:
    if status := cuda[function](*arguments):
        name = c_char_p()
        cuda.cuGetErrorName(status, byref(name))
        sys.exit(f"{function} failed: {(name.value or b'').decode()} ({status})")


def run_kernel(cuda: ctypes.CDLL, ordinal: int) -> list[int]:
    device, memory = c_int(), c_uint64()
    context, module, kernel = c_void_p(), c_void_p(), c_void_p()
    results = (c_uint32 * THREADS)()
    size = c_size_t(ctypes.sizeof(results))
    call(cuda, "cuDeviceGet", byref(device), ordinal)
    call(cuda, "cuDevicePrimaryCtxRetain", byref(context), device)
    call(cuda, "cuCtxSetCurrent", context)
    call(cuda, "cuModuleLoadData", byref(module), KERNEL)
    call(cuda, "cuModuleGetFunction", byref(kernel), module, b"squares")
    call(cuda, "cuMemAlloc_v2", byref(memory), size)
    parameters = (c_void_p * 1)(ctypes.addressof(memory))
    call(cuda, "cuLaunchKernel", kernel, 1, 1, 1, THREADS, 1, 1, 0, None, parameters, None)
    call(cuda, "cuMemcpyDtoH_v2", results, memory, size)
    return list(results)


def main() -> None:
    try:
        subprocess.run(["nvidia-smi", "--list-gpus"], check=True)
        cuda = ctypes.CDLL("libcuda.so.1")
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"the driver is not usable here: {error}")
    count = c_int()
    call(cuda, "cuInit", 0)
    call(cuda, "cuDeviceGetCount", byref(count))
    if count.value == 0:
        sys.exit("CUDA finds no GPU")
    for ordinal in range(count.value):
        if run_kernel(cuda, ordinal) != [n * n for n in range(THREADS)]:
            sys.exit(f"GPU {ordinal} computed a wrong result")
        print(f"GPU {ordinal} ran the kernel")


if __name__ == "__main__":
    main()
