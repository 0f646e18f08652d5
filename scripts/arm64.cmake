set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
# llama-cpp-sys-2 asks for plain armv8-a on Linux, which would make a weak baseline.
set(GGML_CPU_ARM_ARCH "$ENV{AGENTLIB_ARM_ARCH}" CACHE STRING "" FORCE)
