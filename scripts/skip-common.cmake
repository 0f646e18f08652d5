# llama-cpp-2 always turns on the helpers of llama.cpp's own programs. Nothing here links them, and they take half the build.
set(LLAMA_BUILD_COMMON OFF)
