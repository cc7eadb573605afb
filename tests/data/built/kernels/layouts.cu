#include "../../../../occ-build/tests/build/declarations.cu"
