# GCC 12's `_tile_loadconfig` claims to read 8 of its 64 bytes. The optimizer drops the rest of llama.cpp's
# configuration, and the first AMX instruction ends the process. Turning AMX off would slow the benchmark's baseline.
set(mend "${CMAKE_CURRENT_BINARY_DIR}/mend-amx.h")
file(WRITE "${mend}" [[
#ifdef __AMX_INT8__
#include <immintrin.h>
#define _tile_loadconfig(config) __asm__ volatile("ldtilecfg %0" : : "m"(*(config)))
#endif
]])
add_compile_options("$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-include${mend}>")
