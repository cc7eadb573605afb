"""Removes a build directory from PTX compiled with -G: scrub_directory.py DIRECTORY <IN >OUT"""

import re
import sys

directory = sys.argv[1]
ptx = sys.stdin.read().replace(directory + "/", "")

# DWARF holds it as a list of bytes. Dots of the same length keep the offsets right.
as_bytes = r"(?:,|\s+\.b8 )".join(str(byte) for byte in directory.encode())
sys.stdout.write(re.sub(as_bytes, lambda found: re.sub(r"\b\d+", "46", found[0]), ptx))
