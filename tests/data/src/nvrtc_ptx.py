"""Prints the PTX that NVRTC makes of a file, with the NUL that ends it: nvrtc_ptx.py FILE OPTION..."""

import ctypes
import pathlib
import sys

nvrtc = ctypes.CDLL("libnvrtc.so.13")


def call(function, *args):
    if status := getattr(nvrtc, function)(*args):
        sys.exit(f"{function} failed with status {status}")


path = pathlib.Path(sys.argv[1])
options = [option.encode() for option in sys.argv[2:]]
program, size = ctypes.c_void_p(), ctypes.c_size_t()
call("nvrtcCreateProgram", ctypes.byref(program), path.read_bytes(), path.name.encode(), 0, None, None)
call("nvrtcCompileProgram", program, len(options), (ctypes.c_char_p * len(options))(*options))
call("nvrtcGetPTXSize", program, ctypes.byref(size))
ptx = ctypes.create_string_buffer(size.value)
call("nvrtcGetPTX", program, ptx)
sys.stdout.buffer.write(ptx.raw)
